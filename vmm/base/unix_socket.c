#include "unix_socket.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"

bool unix_address_at(struct sockaddr_un *address, int directory, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return text_append(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s",
			   directory, name);
}

int unix_listen(const struct sockaddr_un *address, int type)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const void *)address, sizeof(*address)) < 0)
		return -1;
	if (listen(fd, SOMAXCONN) == 0)
		return fd_take(&fd);
	int cause = errno;
	unlink(address->sun_path);
	errno = cause;
	return -1;
}

int unix_connect(const struct sockaddr_un *address, int type)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (const void *)address, sizeof(*address))) < 0)
		return -1;
	return fd_take(&fd);
}

void unix_remove_if_stale(const struct sockaddr_un *address)
{
	struct stat status;

	if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
		return;
	AUTO_CLOSE int probe = unix_connect(address, SOCK_STREAM | SOCK_NONBLOCK);
	if (probe < 0 && errno == ECONNREFUSED)
		unlink(address->sun_path);
}
