#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"

#define NFS_UNLINKED_PREFIX ".nfs"

int tree_open(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

DIR *tree_list(int parent, const char *name)
{
	int fd = tree_open(parent, name);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		fd_close(&fd);
	return listing;
}

const char *tree_next(DIR *listing)
{
	errno = 0;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

int tree_make_parents(const char *path, mode_t mode)
{
	AUTO_FREE char *copy = strdup(path);

	if (!copy)
		return -1;
	for (char *slash = copy + strspn(copy, "/"); (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (access(copy, F_OK) < 0 && mkdir(copy, mode) < 0 && errno != EEXIST)
			return -1;
	}
	return 0;
}

void tree_unlock(int parent, const char *name)
{
	struct stat status;

	/* If this fails, so does the operation that needed it, and with a better error. */
	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && ~status.st_mode & S_IRWXU)
		(void)!fchmodat(parent, name, status.st_mode | S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

void tree_relock(int parent, const char *name, mode_t mode)
{
	if (~mode & S_IRWXU)
		(void)!fchmodat(parent, name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int remove_within(int parent, const char *name, unsigned levels)
{
	if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno == EBUSY && text_after(name, NFS_UNLINKED_PREFIX))
		return 0;
	if (errno != EISDIR || !levels)
		return -1;
	tree_unlock(parent, name);
	AUTO_CLOSEDIR DIR *listing = tree_list(parent, name);
	if (!listing)
		return errno == ENOENT ? 0 : -1;
	for (const char *entry; (entry = tree_next(listing));)
		if (remove_within(dirfd(listing), entry, levels - 1) < 0)
			return -1;
	return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -1;
}

int tree_remove(int parent, const char *name)
{
	/* The limit also allows for the directories above a tree of the greatest depth. */
	return remove_within(parent, name, 2 * TREE_MAX_DEPTH);
}

char *tree_anchor(const char *path)
{
	AUTO_FREE char *parent = strdup(path), *name = strdup(path);
	char directory[PATH_MAX], *anchored;

	if (!parent || !name || !realpath(dirname(parent), directory) ||
	    asprintf(&anchored, "%s/%s", directory[1] ? directory : "", basename(name)) < 0)
		return NULL;
	return anchored;
}
