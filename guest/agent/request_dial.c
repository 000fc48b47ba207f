/* Connects a task's standard streams to a TCP port on the guest's loopback. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "request_private.h"
#include "setup.h"

int request_dial(uint16_t port, struct error *err)
{
	AUTO_CLOSE int server = network_dial_loopback(AF_INET, port, 0);

	if (server < 0 && (server = network_dial_loopback(AF_INET6, port, 0)) < 0)
		return errno = ECONNREFUSED, fail(err, "nothing listens on port %u", port);
	pid_t sender = fork();
	if (sender < 0)
		return fail_errno(err, "cannot start a process in the guest");
	if (sender == 0) {
		request_copy_bytes(STDIN_FILENO, server, UINT64_MAX);
		_exit(shutdown(server, SHUT_WR) < 0);
	}
	close(STDIN_FILENO);
	int64_t size = request_copy_bytes(server, STDOUT_FILENO, UINT64_MAX);
	kill(sender, SIGKILL);
	return size < 0 ? fail_errno(err, "the connection to port %u has failed", port) : 0;
}
