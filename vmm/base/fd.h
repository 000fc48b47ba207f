/* Helpers for file descriptors, where -1 means none. A function that returns -1 sets errno. */
#pragma once

#include <sys/stat.h>

#include "error.h"

#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Closes *FD unless it is -1, and sets it to -1. Preserves errno. */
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

/* Writes all the bytes. It waits until FD is writable, even if FD is non-blocking. */
int fd_write_all(int fd, const void *data, size_t size);

/* Returns a stream that writes with fd_write_all(). Closing the stream leaves FD open. */
FILE *fd_open_stream(int fd);

/* Makes a pipe for each standard stream. OUTSIDE gets the ends that write 0, and read 1 and 2. */
int fd_make_stdio(int inside[3], int outside[3], struct error *err);

/* Returns a memfd that holds these bytes. */
int fd_holding(const void *data, size_t size);

/*
 * Returns all of a regular file, followed by two NULs, to be freed. Returns NULL with EFBIG if the
 * file is larger than MAX.
 */
char *fd_read_all(int fd, size_t max, size_t *size);

/* Returns a non-blocking eventfd. */
int fd_open_event(struct error *err);

/* Adds one to an eventfd. */
void fd_signal(int event_fd);

/*
 * Returns a text that changes whenever the file is written or replaced. Unlike a digest, it costs
 * nothing to read.
 */
struct file_identity {
	char text[128];
} file_identity(const struct stat *file);

/* Reads as much of a small text file as fits, as a string. */
int file_read_text(const char *path, char *text, size_t capacity);

/* Writes to a file that already exists, such as one under /proc. */
int file_write_text(const char *path, const char *text);
