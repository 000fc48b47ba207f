/* Every system call that a running monitor may make. docs/security.md publishes the tables. */
#pragma once

#include "jail.h"

/* For jail_load(). There is only one, which the next call replaces. */
struct jail_filter *filter_compile(bool with_io_uring, bool is_savable);
