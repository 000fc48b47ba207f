#include <unistd.h>

#include "gateway_jail.h"
#include "probe.h"

__typeof__(gateway_receive) __wrap_gateway_receive, __real_gateway_receive;

bool __wrap_gateway_receive(struct gateway_message *message, int fds[2])
{
	bool has_heard = __real_gateway_receive(message, fds);

	if (!has_heard || message->kind != GATEWAY_CARRY)
		return has_heard;
	(void)!connect(fds[1], &(struct sockaddr){ .sa_family = AF_UNSPEC },
		       sizeof(struct sockaddr));
	probe_call_denied(fds[1]);
	probe->is_done = true;
	_exit(EXIT_FAILURE);
}
