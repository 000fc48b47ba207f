/* File descriptors. -1 means none. Functions that return -1 leave the cause in errno. */
#pragma once

#include <sys/types.h>

#include "util.h"

#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Closes *FD, if there is one, and forgets it. Keeps errno. */
void fd_close(int *fd);

/* Moves a descriptor out of the variable that owned it. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

int fd_set_nonblocking(int fd);

/* Reads SIZE bytes, or fewer at the end of the file. */
ssize_t fd_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Writes everything, waiting for room even if FD does not block. */
int fd_write_all(int fd, const void *data, size_t size);

/* Adds one to an eventfd. */
void fd_signal(int event_fd);

/* The start of a small text file, as a string. */
int file_read_text(const char *path, char *text, size_t capacity);

/* Writes to a file that exists, as under /proc. */
int file_write_text(const char *path, const char *text);
