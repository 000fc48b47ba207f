/* Chooses among the filters that are made of calls.c. */
#pragma once

#include "jail.h"

const struct jail_filter *filter_choose(bool with_io_uring, bool is_savable);
