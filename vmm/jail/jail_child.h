/*
 * The jailed program's side of a jail. Its main() reads:
 *
 *	jail_begin(&config, sizeof(config), fds, ARRAY_LEN(fds));
 *	if (jail_enter(&limits, &err) < 0 || jail_seal(&its_filter, &err) < 0)
 *		jail_fail(&err);
 *
 * Only then may it read hostile input, or send a message. Its messages begin with a 32-bit kind,
 * which is never UINT32_MAX. Its filter must allow sendmsg() on JAIL_CONTROL_FD.
 */
#pragma once

#include "jail.h"

/*
 * Receives what the parent gave to jail_configure(), or exits. The FDS for which nothing came are
 * -1. SIGPIPE and SIGXFSZ are ignored from now on.
 */
void jail_begin(void *config, size_t size, int *fds, size_t fd_count);

/* Gives up the host's files and all privileges. The program must have no other thread yet. */
int jail_enter(const struct jail_limits *limits, struct error *err);

/* Limits every thread to the system calls of FILTER, and reports to the parent. */
int jail_seal(const struct jail_filter *filter, struct error *err);

/* Waits for a message of exactly SIZE from the parent. False once the parent has hung up. */
bool jail_read(void *message, size_t size, int *fds, size_t fd_count);

/* Sends a message to the parent, and waits while the socket is full. Exits if it cannot. */
void jail_write(const void *message, size_t size);

/* Sends ERR to the parent, and exits. This works before the jail is sealed, too. */
_Noreturn void jail_fail(const struct error *err);
