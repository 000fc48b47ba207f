/*
 * How a TCP reset crosses the Unix sockets of a flow.
 *
 * A FIN is passed on with shutdown(), and a reset with close(). The other end tells them apart by
 * POLLHUP, but once it has shut down its own direction, it gets POLLHUP for both. So every process
 * on a flow's path also holds the same eventfd, and writes to it before it closes for a reset.
 */
#pragma once

#include <poll.h>

#include "util.h"

static inline bool has_event(int fd, short event)
{
	struct pollfd polled = { fd, event, 0 };

	return ppoll(&polled, 1, &(struct timespec){ 0 }, NULL) > 0 && polled.revents & event;
}

static inline bool reset_flag_is_set(int flag)
{
	return has_event(flag, POLLIN);
}
