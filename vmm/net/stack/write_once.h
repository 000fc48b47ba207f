/* Frames need writev(), so all the stack's writes use that, and its jail allows no other call. */
#pragma once

#include <sys/uio.h>

static inline ssize_t write_once(int fd, const void *data, size_t size)
{
	return writev(fd, &(struct iovec){ (void *)data, size }, 1);
}
