#include "merge.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"
#include "vmm.h"

#define INNER "inner"

/* The unpacker may be another user, so the inner directory is open, and the outer keeps all out. */
int staging_make(struct staging *staging, int parent, struct error *err)
{
	*staging = (struct staging){ .parent = parent, .fd = -1 };
	snprintf(staging->name, sizeof(staging->name), ".vmm-cp-%08x%08x", arc4random(),
		 arc4random());
	AUTO_CLOSE int outer =
		mkdirat(parent, staging->name, S_IRWXU) < 0 ? -1 : tree_open(parent, staging->name);
	if (outer < 0 || mkdirat(outer, INNER, S_IRWXU) < 0 ||
	    (staging->fd = tree_open(outer, INNER)) < 0 ||
	    (geteuid() == 0 && fchmod(staging->fd, ACCESSPERMS) < 0 && errno != EPERM))
		return fail_errno(err, "cannot write at the copy's destination");
	return 0;
}

void staging_remove(struct staging *staging)
{
	fd_close(&staging->fd);
	tree_remove(staging->parent, staging->name);
}

/* An entry of a directory. */
struct place {
	int parent;
	const char *name;
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static int make_ours(struct place place, unsigned depth)
{
	if (fchownat(place.parent, place.name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) < 0)
		return errno == EPERM ? 0 : -1; /* a file system with no owners */
	AUTO_CLOSEDIR DIR *listing = tree_list(place.parent, place.name);
	if (!listing)
		return errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	for (const char *name; (name = tree_next(listing));) {
		errno = ELOOP;
		if (depth == TREE_MAX_DEPTH ||
		    make_ours((struct place){ dirfd(listing), name }, depth + 1) < 0)
			return -1;
	}
	return errno ? -1 : 0;
}

/* To move a directory changes its "..", which takes the right to write it. */
static int move(struct place from, const struct stat *status, struct place to)
{
	bool is_locked = S_ISDIR(status->st_mode) && ~status->st_mode & S_IRWXU;

	if (is_locked)
		tree_unlock(from.parent, from.name);
	if (renameat(from.parent, from.name, to.parent, to.name) < 0)
		return -1;
	return is_locked ? fchmodat(to.parent, to.name, status->st_mode & ALLPERMS,
				    AT_SYMLINK_NOFOLLOW)
			 : 0;
}

/* A merge is rehearsed first, so that a conflict is found before anything has moved. */
struct pass {
	bool for_real;
	unsigned depth;
};

static int merge(struct place from, struct place to, struct pass pass, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion) */
static int merge_entries(struct place from, struct place to, struct pass pass, struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(from.parent, from.name);
	AUTO_CLOSE int target =
		openat(to.parent, to.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (!listing || target < 0 || faccessat(target, ".", W_OK | X_OK, AT_EACCESS) < 0)
		return fail_errno(err, "cannot copy into %s", to.name);
	pass.depth++;
	for (const char *name; (name = tree_next(listing));)
		if (merge((struct place){ dirfd(listing), name }, (struct place){ target, name },
			  pass, err) < 0)
			return -1;
	return errno ? fail_errno(err, "cannot copy into %s", to.name) : 0;
}

/* One that was there already keeps its own mode, even one that an earlier copy made read-only. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int merge_directory(struct place from, struct place to, const struct stat *old,
			   struct pass pass, struct error *err)
{
	tree_unlock(from.parent, from.name);
	tree_unlock(to.parent, to.name);
	int result = merge_entries(from, to, pass, err);
	if (~old->st_mode & S_IRWXU)
		(void)!fchmodat(to.parent, to.name, old->st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
	return result;
}

static const char *kind_of(mode_t mode)
{
	return S_ISDIR(mode)   ? "a directory"
	       : S_ISLNK(mode) ? "a symbolic link"
	       : S_ISREG(mode) ? "a file"
			       : "a device, FIFO or socket";
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int merge(struct place from, struct place to, struct pass pass, struct error *err)
{
	struct stat fresh, old;

	if (pass.depth > TREE_MAX_DEPTH ||
	    fstatat(from.parent, from.name, &fresh, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, "the unpacker has not left %s as it should", to.name);
	bool is_taken = fstatat(to.parent, to.name, &old, AT_SYMLINK_NOFOLLOW) == 0;
	if (is_taken && S_ISDIR(fresh.st_mode) && S_ISDIR(old.st_mode))
		return fresh.st_dev == old.st_dev ? merge_directory(from, to, &old, pass, err)
						  : fail_as(err, VMM_ERROR_INVALID,
							    "the copy would reach into %s, which "
							    "is another file system",
							    to.name);
	if (is_taken &&
	    (S_ISDIR(fresh.st_mode) || (!S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))))
		return fail_as(err, VMM_ERROR_INVALID,
			       "the copy would replace %s, which is %s, with %s", to.name,
			       kind_of(old.st_mode), kind_of(fresh.st_mode));
	if (pass.for_real && move(from, &fresh, to) < 0)
		return fail_errno(err, "cannot put %s in its place", to.name);
	return 0;
}

int staging_merge(const struct staging *staging, const char *top, const struct parcel_place *place,
		  struct error *err)
{
	const struct place from = { staging->fd, top }, to = { place->directory, place->name };
	struct stat status;

	if (fstatat(from.parent, top, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (geteuid() == 0 && make_ours(from, 0) < 0))
		return fail_errno(err, "cannot take over the copy");
	if (place->needs_directory && !S_ISDIR(status.st_mode))
		return fail_as(err, VMM_ERROR_INVALID,
			       "there is no directory %s to copy a file into", place->name);
	if (merge(from, to, (struct pass){ .for_real = false }, err) < 0)
		return -1;
	return merge(from, to, (struct pass){ .for_real = true }, err);
}
