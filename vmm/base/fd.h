/* File descriptors. -1 means none. Functions that return -1 leave the cause in errno. */
#pragma once

#include <sys/types.h>

#include "error.h"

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

/*
 * A file on tmpfs is always ready, but does not say so, and io_uring hands each request for it to
 * a worker. This sets the flags that prevent that, and leaves any other FD alone.
 */
void fd_mark_ready_if_in_memory(int fd);

/* Like flock(), but fails with EWOULDBLOCK once it has waited this long. */
int fd_lock(int fd, int operation, uint64_t timeout_ms);

/* Reads SIZE bytes, or fewer at the end of the file. */
ssize_t fd_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Writes everything, waiting for room even if FD does not block. */
int fd_write_all(int fd, const void *data, size_t size);

/* A stream that writes to FD in that way. To close it leaves FD open. */
FILE *fd_open_stream(int fd);

/* Makes a pipe for each standard stream. OUTSIDE gets the ends that write 0, and read 1 and 2. */
int fd_make_stdio(int inside[3], int outside[3], struct error *err);

/* A file in memory that holds these bytes. */
int fd_holding(const void *data, size_t size);

/* All of a regular file, with two NULs after it, to be freed. NULL with EFBIG if it is past MAX. */
char *fd_read_all(int fd, size_t max, size_t *size);

/* An eventfd that does not block. */
int fd_open_event(struct error *err);

/* Adds one to an eventfd. */
void fd_signal(int event_fd);

/* The start of a small text file, as a string. */
int file_read_text(const char *path, char *text, size_t capacity);

/* Writes to a file that exists, as under /proc. */
int file_write_text(const char *path, const char *text);
