/*
 * A stack that has been taken over, in the real jail. A test drives it with frames: it sends the
 * event in each to the supervisor, and the reply back. If a socket comes with the reply, it first
 * sends the frame's text there, and adds what it gets.
 */
#include <linux/virtio_net.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "gateway_jail.h"
#include "write_once.h"

#define PREAMBLE_BYTES (sizeof(struct virtio_net_hdr_v1) + 14)

static struct {
	char preamble[PREAMBLE_BYTES];
	struct stack_event event;
	struct stack_command reply;
	bool has_socket;
	char text[1000];
} PACKED frame;

static void converse(int socket)
{
	size_t size = 0;

	write_once(socket, frame.text, strlen(frame.text));
	memset(frame.text, 0, sizeof(frame.text));
	for (ssize_t count = 1; count > 0; size += (size_t)count) {
		ppoll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, NULL, NULL);
		count = recv(socket, frame.text + size, sizeof(frame.text) - size, 0);
	}
}

int main(void)
{
	extern const struct jail_filter stack_filter;
	struct error err;
	int frames, fds[2];

	if (gateway_enter_jail(&frames, &err) < 0 || jail_seal(&stack_filter, &err) < 0)
		jail_fail(&err);
	while (recv(frames, &frame, sizeof(frame), 0) > 0) {
		if (strcmp(frame.text, "socket") == 0)
			socket(AF_INET, SOCK_STREAM, 0);
		jail_write(&frame.event, sizeof(frame.event));
		if (!jail_read(&frame.reply, sizeof(frame.reply), fds, ARRAY_LEN(fds)))
			break;
		frame.has_socket = fds[0] >= 0;
		if (fds[0] >= 0)
			converse(fds[0]);
		write_once(frames, &frame, sizeof(frame));
	}
	return EXIT_SUCCESS;
}
