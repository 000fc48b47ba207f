#include "broker.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"
#include "staging.h"
#include "tree.h"

/* Opens the directory that holds PATH. *NAME gets the last part of that. */
static int open_parent(int directory, const char *path, const char **name)
{
	const struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				      .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
	AUTO_CLOSE int top = tree_open(directory, STAGING_TOP);
	const char *slash = strrchr(path, '/');
	char parent[PATH_MAX];

	if (top < 0)
		return -1;
	if (path[0] != '/')
		return errno = EINVAL, -1;
	*name = slash + 1;
	snprintf(parent, sizeof(parent), ".%.*s", (int)(slash - path), path);
	return (int)syscall(SYS_openat2, top, parent, &how, sizeof(how));
}

int broker_stat(int directory, const char *path, struct stat *status)
{
	const char *name;

	if (!path[0])
		return fstatat(directory, STAGING_TOP, status, AT_SYMLINK_NOFOLLOW);
	AUTO_CLOSE int parent = open_parent(directory, path, &name);
	return parent < 0 ? -1 : fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW);
}

int broker_remove(int directory, const char *path)
{
	const char *name;
	AUTO_CLOSE int parent = open_parent(directory, path, &name);

	return parent < 0 ? -1 : unlinkat(parent, name, 0);
}

int broker_link(int directory, const char *original, const char *path)
{
	const char *old_name, *name;
	struct stat status;

	AUTO_CLOSE int old_parent = open_parent(directory, original, &old_name);
	if (old_parent < 0 || fstatat(old_parent, old_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (!S_ISREG(status.st_mode))
		return errno = EINVAL, -1;
	AUTO_CLOSE int parent = open_parent(directory, path, &name);
	return parent < 0 ? -1 : linkat(old_parent, old_name, parent, name, 0);
}
