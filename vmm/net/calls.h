/* The system calls that the stack and the proxy both need. Neither can make or connect a socket. */
#pragma once

#include "jail_table.h"

#define GATEWAY_RULES                                                                           \
	JAIL_ALLOW(ppoll), JAIL_ALLOW(close), JAIL_ALLOW(shutdown), JAIL_REFUSAL_RULES,         \
		JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD), JAIL_ALLOW(brk),                    \
		JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC), JAIL_ALLOW(mremap), JAIL_ALLOW(munmap), \
		JAIL_ALLOW(clock_gettime), JAIL_ALLOW(exit_group)
