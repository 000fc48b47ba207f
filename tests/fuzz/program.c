/* Stands in for a jailed program's parent, and for its jail, in which no sanitizer could work. */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "jail_private.h"
#include "message.h"

#define PARENT_FD 900

static bool is_deaf;

__typeof__(jail_isolate) __wrap_jail_isolate;
__typeof__(jail_load_filter) __wrap_jail_load_filter;
__typeof__(message_send) __wrap_message_send, __real_message_send;

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int __wrap_jail_isolate(struct jail_setup *setup, const struct jail_limits *limits,
			struct error *err)
{
	return 0;
}

int __wrap_jail_load_filter(struct jail_setup *setup, const struct jail_filter *filter,
			    int *listener, struct error *err)
{
	*listener = -1;
	return 0;
}

/* NOLINTEND(misc-unused-parameters) */

int __wrap_message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	return is_deaf ? 0 : __real_message_send(socket, data, size, fds, fd_count);
}

void program_deafen(void)
{
	is_deaf = true;
}

int program_order(const void *message, size_t size, const int *fds, size_t fd_count)
{
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	WORKS(__real_message_send(ends[0], &(struct jail_setup){ 0 }, sizeof(struct jail_setup),
				  fds, fd_count));
	if (size)
		WORKS(send(ends[0], message, size, 0));
	WORKS(dup2(ends[0], PARENT_FD));
	close(ends[0]);
	WORKS(dup2(ends[1], JAIL_CONTROL_FD));
	return PARENT_FD;
}
