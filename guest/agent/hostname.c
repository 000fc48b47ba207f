/* The guest's name, and the lines of /etc/hosts by which programs such as sudo look it up. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "hosts.h"
#include "setup.h"
#include "wire.h"

#define HOSTS_IN_MEMORY "/dev/.vmm-hosts"

/* The file is never empty meanwhile, in case a program is reading it. */
static int overwrite(const char *path, const char *text)
{
	AUTO_CLOSE int fd =
		open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);

	return fd < 0 || fd_write_all(fd, text, strlen(text)) < 0
		       ? -1
		       : ftruncate(fd, (off_t)strlen(text));
}

/*
 * Returns the text of /etc/hosts, to be freed. Returns NULL if the file exists but is not text of a
 * sensible size.
 */
static char *read_hosts(void)
{
	AUTO_CLOSE int fd = open(ROOT_SETUP_HOSTS, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	size_t size;

	if (fd < 0)
		return errno == ENOENT ? strdup("") : NULL;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	char *text = fd_read_all(fd, HOSTS_MAX_BYTES, &size);
	if (text && strlen(text) == size)
		return text;
	free(text);
	return NULL;
}

/*
 * The file stays an ordinary one that the user can edit, replace and keep. Only if it cannot be
 * written, or is a link to some other file, is a copy in memory mounted over it.
 */
static void complete_hosts(const char *hostname)
{
	char configured[HOSTNAME_FILE_MAX_BYTES] = "";
	AUTO_FREE char *old = read_hosts();

	if (parameter(WIRE_SETUP_INIT))
		file_read_text("/etc/hostname", configured, sizeof(configured));
	AUTO_FREE char *text =
		old ? hosts_complete(old, hostname, hosts_parse_hostname(configured)) : NULL;
	if (text && strcmp(text, old) != 0 && overwrite(ROOT_SETUP_HOSTS, text) < 0 &&
	    overwrite(HOSTS_IN_MEMORY, text) == 0)
		mounts_cover(ROOT_SETUP_HOSTS, HOSTS_IN_MEMORY);
}

int hostname_set(const char *hostname)
{
	if (sethostname(hostname, strlen(hostname)) < 0)
		return -1;
	complete_hosts(hostname);
	return 0;
}
