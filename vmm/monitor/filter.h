/* Every system call that a running monitor may make. docs/security.md publishes the tables. */
#pragma once

#include "jail.h"

/* As jail_seal(), with the monitor's rules. */
int filter_seal(struct jail_ticket *ticket, bool with_io_uring, bool is_savable, int *listener,
		struct error *err);
