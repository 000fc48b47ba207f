/* Chooses among the seccomp filters that are compiled from calls.c. */
#pragma once

#include "jail.h"

const struct jail_filter *filter_choose(bool with_io_uring, bool is_savable);
