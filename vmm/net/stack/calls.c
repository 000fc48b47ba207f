/* The system calls that the stack may make. */
#include "calls.h"

static const struct jail_rule rules[] = {
	GATEWAY_RULES,
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(writev),
};

const struct jail_table jail_tables[] = {
	{ "stack_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
