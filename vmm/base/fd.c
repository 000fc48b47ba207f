#include "fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "clock.h"

#define RETRY_MS 5

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(fd_take(fd));
	errno = saved;
}

int fd_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

/*
 * For a write to count as ready, it needs O_DIRECT too. Since Linux 6.6, tmpfs accepts that flag
 * with no other effect.
 */
void fd_mark_ready_if_in_memory(int fd)
{
	struct statfs system;
	struct stat file;

	/* The node of a block device is on a tmpfs too, so the file must be a regular one. */
	if (fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC &&
	    fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && fd_set_nonblocking(fd) == 0)
		fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_DIRECT);
}

int fd_lock(int fd, int operation, uint64_t timeout_ms)
{
	uint64_t deadline_ns = clock_after_ms(timeout_ms);
	int result;

	while ((result = flock(fd, operation | LOCK_NB)) < 0 && errno == EWOULDBLOCK &&
	       clock_now_ns() < deadline_ns)
		poll(NULL, 0, RETRY_MS);
	return result;
}

ssize_t fd_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t count = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (count > 0)
			done += (size_t)count;
		else if (count == 0)
			break;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t)done;
}

int fd_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)data + done, size - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

static ssize_t write_for_stream(void *fd, const char *data, size_t size)
{
	return fd_write_all((int)(intptr_t)fd, data, size) < 0 ? 0 : (ssize_t)size;
}

FILE *fd_open_stream(int fd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return fopencookie((void *)(intptr_t)fd, "w",
			   (cookie_io_functions_t){ .write = write_for_stream });
}

int fd_make_stdio(int inside[3], int outside[3], struct error *err)
{
	for (int stream = 0; stream < 3; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail_errno(err, "cannot make a pipe");
		outside[stream] = ends[stream == STDIN_FILENO];
		inside[stream] = ends[stream != STDIN_FILENO];
	}
	return 0;
}

int fd_holding(const void *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("vmm", MFD_CLOEXEC);

	return fd < 0 || fd_write_all(fd, data, size) < 0 ? -1 : fd_take(&fd);
}

char *fd_read_all(int fd, size_t max, size_t *size)
{
	off_t end = lseek(fd, 0, SEEK_END);

	if (end > 0 && (size_t)end > max)
		errno = EFBIG;
	char *data = end < 0 || (size_t)end > max ? NULL : calloc(1, (size_t)end + 2);
	ssize_t count = data ? fd_read_at(fd, data, (size_t)end, 0) : -1;
	if (count < 0) {
		free(data);
		return NULL;
	}
	*size = (size_t)count;
	return data;
}

int fd_open_event(struct error *err)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	return fd < 0 ? fail_errno(err, "cannot make an eventfd") : fd;
}

void fd_signal(int event_fd)
{
	/* This fails only when the counter is full, and then the event is signalled already. */
	eventfd_write(event_fd, 1);
}

struct file_identity file_identity(const struct stat *file)
{
	struct file_identity identity = { 0 };

	snprintf(identity.text, sizeof(identity.text), "%lx %lx %lx %lx.%lx %lx.%lx", file->st_dev,
		 file->st_ino, file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec,
		 file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
	return identity;
}

int file_read_text(const char *path, char *text, size_t capacity)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : fd_read_at(fd, text, capacity - 1, 0);

	text[MAX(size, 0)] = '\0';
	return size < 0 ? -1 : 0;
}

int file_write_text(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}
