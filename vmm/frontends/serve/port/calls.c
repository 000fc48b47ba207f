/* The system calls that vmm-port may make. */
#include "jail_table.h"

/* It can open nothing, and reads only the pipes that the server sends. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(read),   JAIL_ALLOW(close),	    JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD),
	JAIL_REFUSAL_RULES, JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "port_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
