#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "errand_private.h"
#include "fd.h"

static int connect_to(const void *address, socklen_t size)
{
	AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)address, size) < 0)
		return -1;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
	return fd_take(&fd);
}

int errand_dial(uint16_t port, struct error *err)
{
	const struct sockaddr_in old = { .sin_family = AF_INET,
					 .sin_port = htons(port),
					 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const struct sockaddr_in6 new = { .sin6_family = AF_INET6,
					  .sin6_port = htons(port),
					  .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	AUTO_CLOSE int server = connect_to(&old, sizeof(old));

	if (server < 0 && (server = connect_to(&new, sizeof(new))) < 0)
		return errno = ECONNREFUSED, fail(err, "nothing listens on port %u", port);
	pid_t sender = fork();
	if (sender < 0)
		return fail_errno(err, "cannot start a process in the guest");
	if (sender == 0) {
		errand_pour(STDIN_FILENO, server, UINT64_MAX);
		_exit(shutdown(server, SHUT_WR) < 0);
	}
	close(STDIN_FILENO);
	int64_t size = errand_pour(server, STDOUT_FILENO, UINT64_MAX);
	kill(sender, SIGKILL);
	return size < 0 ? fail_errno(err, "the connection to port %u has failed", port) : 0;
}
