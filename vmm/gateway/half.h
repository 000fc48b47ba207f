/* How either half of the gateway starts, and talks to its supervisor. */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "gateway_protocol.h"

/* The system calls that both need. Neither can make a socket, or connect one. */
#define HALF_RULES                                                                              \
	JAIL_ALLOW(ppoll), JAIL_ALLOW(close), JAIL_ALLOW(shutdown),                             \
		JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD),                                     \
		JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD), JAIL_ALLOW(brk),                    \
		JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC), JAIL_ALLOW(mremap), JAIL_ALLOW(munmap), \
		JAIL_ALLOW(clock_gettime), JAIL_ALLOW(exit_group)

/* Hears the first message, and enters the jail. *FD is what it has brought, or -1. */
int half_begin(struct gateway_start *start, int *fd, struct error *err);

int half_seal(struct gateway_start *start, const struct jail_rule *rules, size_t rule_count,
	      struct error *err);

/* Both wait. The first is false once the supervisor has hung up. */
bool half_hear(struct gateway_message *message, int fds[2]);
void half_tell(const struct gateway_message *message);

/* Returns the status to exit with. */
int half_give_up(const struct error *err);
