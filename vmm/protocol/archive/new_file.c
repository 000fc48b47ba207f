#include "new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *temporary_name(void)
{
	static char name[32];

	if (!name[0])
		snprintf(name, sizeof(name), NEW_FILE_PREFIX "%08x", arc4random());
	return name;
}

static void remove_temporary(int parent)
{
	int saved = errno;

	unlinkat(parent, temporary_name(), 0);
	errno = saved;
}

/* If both are names of one file, rename() leaves both. */
static int rename_temporary(int parent, const char *name)
{
	int result = renameat(parent, temporary_name(), parent, name);

	remove_temporary(parent);
	return result;
}

int new_file_open(struct new_file *file, int parent, mode_t mode)
{
	const int flags = O_RDWR | O_CLOEXEC;

	file->parent = parent;
	file->fd = openat(parent, ".", flags | O_TMPFILE, mode);
	file->is_named = file->fd < 0 && errno == EOPNOTSUPP;
	if (file->is_named)
		file->fd = openat(parent, temporary_name(), flags | O_CREAT | O_EXCL, mode);
	return file->fd;
}

int new_file_commit(const struct new_file *file, const char *name)
{
	char path[32];

	if (file->is_named)
		return rename_temporary(file->parent, name);
	/* This is faster than a path through /proc, but only for root and a name that is free. */
	if (linkat(file->fd, "", file->parent, name, AT_EMPTY_PATH) == 0)
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	return new_file_link(AT_FDCWD, path, file->parent, name);
}

void new_file_discard(const struct new_file *file)
{
	if (file->is_named)
		remove_temporary(file->parent);
}

int new_file_symlink(const char *target, int parent, const char *name)
{
	if (symlinkat(target, parent, name) == 0)
		return 0;
	if (errno != EEXIST || symlinkat(target, parent, temporary_name()) < 0)
		return -1;
	return rename_temporary(parent, name);
}

int new_file_link(int directory, const char *path, int parent, const char *name)
{
	if (linkat(directory, path, parent, name, AT_SYMLINK_FOLLOW) == 0)
		return 0;
	if (errno != EEXIST ||
	    linkat(directory, path, parent, temporary_name(), AT_SYMLINK_FOLLOW) < 0)
		return -1;
	return rename_temporary(parent, name);
}
