#include "message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union rights rights = { .space = { 0 } };
	struct iovec iov = { (void *)data, size };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	size_t fd_bytes = 0;

	for (size_t i = 0; i < MIN(fd_count, MESSAGE_MAX_FDS); i++) {
		if (fds[i] < 0)
			continue;
		memcpy(rights.space + CMSG_LEN(fd_bytes), &fds[i], sizeof(int));
		fd_bytes += sizeof(int);
	}
	if (fd_bytes) {
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(fd_bytes);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t message_receive(int socket, void *data, size_t capacity, int *fds, size_t fd_count)
{
	union rights rights = { .space = { 0 } };
	struct iovec iov = { data, capacity };
	/* The kernel closes any descriptors that do not fit the control buffer. */
	struct msghdr message = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(MIN(fd_count, MESSAGE_MAX_FDS) * sizeof(int)),
	};
	ssize_t size;

	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	/*
	 * A peer that closed with messages unread causes one ECONNRESET. What it had sent can still
	 * be read after that.
	 */
	do
		size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	if (size < 0)
		return -1;
	if (fd_count && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, rights.space + CMSG_LEN(0), rights.header.cmsg_len - CMSG_LEN(0));
	if (size > 0 && !(message.msg_flags & MSG_TRUNC))
		return size;
	for (size_t i = 0; i < fd_count; i++)
		fd_close(&fds[i]);
	errno = EMSGSIZE;
	return size ? -1 : 0;
}
