#include "gateway.h"

#include "rule.h"

_Static_assert(GATEWAY_NAME_BYTES == NAME_BYTES, "any valid name must fit into a message");
_Static_assert(3 * GATEWAY_MAX_FLOWS + GATEWAY_MAX_LOOKUPS <= JAIL_MAX_QUEUED,
	       "a gateway process that works may have this many messages waiting");

static int start(struct jail *jail, const struct jail_program *program, bool strict, int fd,
		 struct error *err)
{
	return jail_start(jail, program, err) < 0
		       ? -1
		       : jail_configure(jail, strict, NULL, 0, &fd, 1, err);
}

int gateway_start_stack(struct jail *stack, bool strict, int frames, struct error *err)
{
	static const struct jail_program program = { GATEWAY_STACK, GATEWAY_STACK,
						     .max_message_bytes =
							     sizeof(struct stack_event) };

	return start(stack, &program, strict, frames, err);
}

int gateway_start_proxy(struct jail *proxy, bool strict, int authority_file, struct error *err)
{
	static const struct jail_program program = { GATEWAY_PROXY, GATEWAY_PROXY,
						     .max_message_bytes =
							     sizeof(struct proxy_event) };

	return start(proxy, &program, strict, authority_file, err);
}

void gateway_send_to_stack(struct gateway *gateway, struct stack_command command, const int fds[2])
{
	jail_send(&gateway->stack, &command, sizeof(command), fds, fds ? 2 : 0);
}

void gateway_send_to_proxy(struct gateway *gateway, struct proxy_command command, const int fds[3])
{
	jail_send(&gateway->proxy, &command, sizeof(command), fds, fds ? 3 : 0);
}
