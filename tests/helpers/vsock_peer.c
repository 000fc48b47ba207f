/*
 * Runs in a guest.
 *
 *   vsock_peer echo PORT     sends back what each caller sends, and "bye" when it has finished
 *   vsock_peer dial PORT N   opens N connections, sends each its number, and prints the replies
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#define MAX_DIALS 1000

static char buffer[65536];

static int checked(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return (int)result;
}

static void watch(int poller, int fd)
{
	checked(epoll_ctl(poller, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ EPOLLIN, { .fd = fd } }),
		"epoll");
}

static void echo(const struct sockaddr_vm *address)
{
	int poller = epoll_create1(0),
	    listener = checked(socket(AF_VSOCK, SOCK_STREAM, 0), "socket");

	checked(bind(listener, (const void *)address, sizeof(*address)), "bind");
	checked(listen(listener, SOMAXCONN), "listen");
	watch(poller, listener);
	dprintf(STDOUT_FILENO, "listening\n");
	for (struct epoll_event event; epoll_wait(poller, &event, 1, -1) == 1;) {
		int fd = event.data.fd;

		if (fd == listener) {
			watch(poller, checked(accept(listener, NULL, NULL), "accept"));
			continue;
		}
		ssize_t size = read(fd, buffer, sizeof(buffer));
		send(fd, size > 0 ? buffer : "bye", size > 0 ? (size_t)size : 3, MSG_NOSIGNAL);
		if (size <= 0)
			close(fd);
	}
}

static void dial(const struct sockaddr_vm *address, long count)
{
	static int sockets[MAX_DIALS];

	for (long i = 0; i < count; i++) {
		sockets[i] = checked(socket(AF_VSOCK, SOCK_STREAM, 0), "socket");
		checked(connect(sockets[i], (const void *)address, sizeof(*address)), "connect");
	}
	for (long i = 0; i < count; i++) {
		dprintf(sockets[i], "%ld", i);
		shutdown(sockets[i], SHUT_WR);
	}
	for (long i = 0; i < count; i++)
		for (int size; (size = checked(read(sockets[i], buffer, sizeof(buffer)), "read"));)
			fwrite(buffer, 1, (size_t)size, stdout);
}

int main(int argc, char **argv)
{
	struct sockaddr_vm address = { .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY };

	if (argc < 3)
		errx(2, "see the top of the source for how to use this");
	address.svm_port = (unsigned)strtoul(argv[2], NULL, 0);
	if (strcmp(argv[1], "echo") == 0) {
		echo(&address);
		return 1;
	}
	address.svm_cid = VMADDR_CID_HOST;
	dial(&address, strtol(argv[argc - 1], NULL, 10) % (MAX_DIALS + 1));
	return 0;
}
