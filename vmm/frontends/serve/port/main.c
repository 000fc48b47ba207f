/* vmm-port: parses, in a jail, the responses that one client gets from one sandbox's ports. */
#include <unistd.h>

#include "jail_child.h"
#include "parse.h"

extern const struct jail_filter port_filter;

int main(void)
{
	const struct jail_limits limits = { .fds = 8, .root = -1 };
	struct port_request request;
	struct error err;
	int fd;

	jail_begin(NULL, 0, NULL, 0);
	if (jail_enter(&limits, &err) < 0 || jail_seal(&port_filter, &err) < 0)
		jail_fail(&err);
	for (; jail_read(&request, sizeof(request), &fd, 1); close(fd))
		if (port_parse(fd, request.is_head, jail_write, &err) < 0)
			jail_fail(&err);
	_exit(EXIT_SUCCESS);
}
