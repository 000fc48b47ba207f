#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *temporary_name(void)
{
	static char name[32];

	if (!name[0])
		snprintf(name, sizeof(name), ".vmm-cp-%08x", arc4random());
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

int draft_open(struct draft *draft, int parent)
{
	const int flags = O_WRONLY | O_CLOEXEC;

	draft->parent = parent;
	draft->fd = openat(parent, ".", flags | O_TMPFILE, S_IRUSR | S_IWUSR);
	draft->is_named = draft->fd < 0 && errno == EOPNOTSUPP;
	if (draft->is_named)
		draft->fd = openat(parent, temporary_name(), flags | O_CREAT | O_EXCL,
				   S_IRUSR | S_IWUSR);
	return draft->fd;
}

int draft_commit(const struct draft *draft, const char *name)
{
	char path[32];

	if (draft->is_named)
		return rename_temporary(draft->parent, name);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", draft->fd);
	return draft_link(AT_FDCWD, path, draft->parent, name);
}

void draft_discard(const struct draft *draft)
{
	if (draft->is_named)
		remove_temporary(draft->parent);
}

int draft_symlink(const char *target, int parent, const char *name)
{
	if (symlinkat(target, parent, name) == 0)
		return 0;
	if (errno != EEXIST || symlinkat(target, parent, temporary_name()) < 0)
		return -1;
	return rename_temporary(parent, name);
}

int draft_link(int directory, const char *path, int parent, const char *name)
{
	if (linkat(directory, path, parent, name, AT_SYMLINK_FOLLOW) == 0)
		return 0;
	if (errno != EEXIST ||
	    linkat(directory, path, parent, temporary_name(), AT_SYMLINK_FOLLOW) < 0)
		return -1;
	return rename_temporary(parent, name);
}
