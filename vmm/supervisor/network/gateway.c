#include "gateway.h"

const struct jail_program gateway_stack = { GATEWAY_STACK, GATEWAY_STACK,
					    .max_message_bytes = sizeof(struct gateway_message) };
const struct jail_program gateway_proxy = { GATEWAY_PROXY, GATEWAY_PROXY,
					    .max_message_bytes = sizeof(struct gateway_message) };

_Static_assert(3 * GATEWAY_MAX_FLOWS + GATEWAY_MAX_LOOKUPS <= JAIL_MAX_QUEUED,
	       "a gateway process that works may have this many messages waiting");

int gateway_start(struct jail *half, const struct jail_program *program, bool strict, int fd,
		  struct error *err)
{
	return jail_start(half, program, err) < 0
		       ? -1
		       : jail_configure(half, strict, NULL, 0, &fd, 1, err);
}

void gateway_send(struct jail *half, struct gateway_message message, int first, int second)
{
	jail_send(half, &message, sizeof(message), (int[]){ first, second }, 2);
}
