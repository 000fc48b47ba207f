#include <unistd.h>

#include "half.h"
#include "probe.h"

__typeof__(half_hear) __wrap_half_hear, __real_half_hear;

bool __wrap_half_hear(struct gateway_message *message, int fds[2])
{
	bool has_heard = __real_half_hear(message, fds);

	if (!has_heard || message->kind != GATEWAY_CARRY)
		return has_heard;
	(void)!connect(fds[1], &(struct sockaddr){ .sa_family = AF_UNSPEC },
		       sizeof(struct sockaddr));
	probe_call_denied(fds[1]);
	probe->is_done = true;
	_exit(EXIT_FAILURE);
}
