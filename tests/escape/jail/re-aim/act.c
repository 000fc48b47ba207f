#include <unistd.h>

#include "gateway_jail.h"
#include "probe.h"

__typeof__(jail_read) __wrap_jail_read, __real_jail_read;

bool __wrap_jail_read(void *message, size_t size, int *fds, size_t fd_count)
{
	bool has_read = __real_jail_read(message, size, fds, fd_count);

	if (!has_read || ((struct proxy_command *)message)->kind != PROXY_CARRY)
		return has_read;
	(void)!connect(fds[1], &(struct sockaddr){ .sa_family = AF_UNSPEC },
		       sizeof(struct sockaddr));
	probe_call_denied(fds[1]);
	probe->is_done = true;
	_exit(EXIT_FAILURE);
}
