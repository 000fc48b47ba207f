/* Every system call that a running monitor may make. docs/security.md publishes the tables. */
#pragma once

#include "jail.h"

/* Seals the jail, for a monitor that uses io_uring or for one that does not. */
int filter_apply(struct jail_ticket *ticket, bool with_io_uring, bool is_savable, int *listener,
		 struct error *err);
