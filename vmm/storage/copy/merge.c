#include "merge.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "staging_protocol.h"
#include "tree.h"

/* An entry of a directory. */
struct place {
	int parent;
	const char *name;
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static int give_to_root(struct place place, bool is_file, gid_t group, unsigned depth)
{
	if (fchownat(place.parent, place.name, 0, group, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == EPERM ? 0 : -1; /* a file system with no owners */
	if (is_file)
		return 0;
	AUTO_CLOSEDIR DIR *listing = tree_list(place.parent, place.name);
	if (!listing)
		return errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	for (const char *name; (name = tree_next(listing));) {
		errno = ELOOP;
		if (depth == TREE_MAX_DEPTH ||
		    give_to_root((struct place){ dirfd(listing), name }, tree_is_file(name), group,
				 depth + 1) < 0)
			return -1;
	}
	return errno ? -1 : 0;
}

/* Moving a directory changes its "..", which needs write permission. */
static int move(struct place from, const struct stat *status, struct place to)
{
	if (S_ISDIR(status->st_mode))
		tree_unlock(from.parent, from.name);
	if (renameat(from.parent, from.name, to.parent, to.name) < 0)
		return -1;
	if (S_ISDIR(status->st_mode))
		tree_relock(to.parent, to.name, status->st_mode);
	return 0;
}

static int merge_entry(struct place from, struct place to, struct omissions *omissions,
		       struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion) */
static int merge_entries(struct place from, struct place to, struct omissions *omissions,
			 struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(from.parent, from.name);
	AUTO_CLOSE int target =
		openat(to.parent, to.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (!listing || target < 0)
		return fail_errno(err, "cannot copy into %s", to.name);
	for (const char *name; (name = tree_next(listing));)
		if (merge_entry((struct place){ dirfd(listing), name },
				(struct place){ target, name }, omissions, err) < 0)
			omissions_fail(omissions, err);
	return errno ? fail_errno(err, "cannot copy into %s", to.name) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int merge_entry(struct place from, struct place to, struct omissions *omissions,
		       struct error *err)
{
	struct stat fresh, old;

	if (fstatat(from.parent, from.name, &fresh, AT_SYMLINK_NOFOLLOW) < 0)
		return fail_errno(err, "cannot find the copy of %s", to.name);
	if (fstatat(to.parent, to.name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		old.st_mode = 0;
	/* A file gains no permission by being replaced. FAT has no modes, and gives EPERM. */
	if (S_ISREG(fresh.st_mode) && S_ISREG(old.st_mode) && fresh.st_mode & ~old.st_mode &&
	    fchmodat(from.parent, from.name, fresh.st_mode & old.st_mode & ALLPERMS, 0) < 0 &&
	    errno != EPERM)
		return fail_errno(err, "cannot set the mode of %s", to.name);
	if (!S_ISDIR(fresh.st_mode) || !S_ISDIR(old.st_mode))
		return move(from, &fresh, to) < 0
			       ? fail_errno(err, "cannot put %s in its place", to.name)
			       : 0;
	/* An existing directory keeps its mode, even if an earlier copy has made it read-only. */
	tree_unlock(from.parent, from.name);
	tree_unlock(to.parent, to.name);
	int result = merge_entries(from, to, omissions, err);
	tree_relock(to.parent, to.name, old.st_mode);
	return result;
}

int merge(int staging, const struct archive_place *place, struct omissions *omissions,
	  struct error *err)
{
	const struct place from = { staging, STAGING_TOP }, to = { place->directory, place->name };

	if (geteuid() == 0 && give_to_root(from, false, getegid(), 0) < 0)
		return fail_errno(err, "cannot change the owner of the copy");
	return merge_entry(from, to, omissions, err);
}
