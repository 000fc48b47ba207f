#include "snapshot.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"

static int open_store(const char *name, struct error *err)
{
	return home_check_name("snapshot", name, err) < 0 ? -1 : home_open(HOME_SNAPSHOTS, err);
}

static int cannot(const char *verb, const char *name, struct error *err)
{
	if (errno == ENOENT)
		return fail_as(err, VMM_ERROR_NOT_FOUND,
			       "there is no snapshot %s; see `vmm snapshot ls`", name);
	if (errno == EEXIST || errno == ENOTEMPTY)
		return fail_as(err, VMM_ERROR_EXISTS,
			       "the snapshot %s exists already; choose another name, or: "
			       "`vmm snapshot rm %s`",
			       name, name);
	return fail_errno(err, "cannot %s the snapshot %s in " HOME_IN_WORDS, verb, name);
}

int snapshot_open(const char *name, struct error *err)
{
	AUTO_CLOSE int store = open_store(name, err);
	int fd = store < 0 ? -1 : tree_open(store, name);

	return store >= 0 && fd < 0 ? cannot("open", name, err) : fd;
}

int snapshot_load(const char *name, struct checkpoint *checkpoint, struct error *err)
{
	AUTO_CLOSE int directory = snapshot_open(name, err);

	*checkpoint = (struct checkpoint){ 0 };
	if (directory < 0 || checkpoint_load(directory, checkpoint, true, err) == 0)
		return fd_take(&directory);
	err->code = VMM_ERROR_INVALID;
	return fail_within(err, "the snapshot %s ", name);
}

int snapshot_remove(const char *name, struct error *err)
{
	AUTO_CLOSE int store = open_store(name, err);
	AUTO_CLOSE int changing = store < 0 ? -1 : home_begin_change(store, err);
	char hidden[1 + HOME_ID_LENGTH + 1] = ".";

	if (changing < 0)
		return -1;
	home_new_id(hidden + 1);
	/* On a full disk even a new name may not fit, and overlayfs renames no lower directory. */
	bool is_hidden = renameat(store, name, store, hidden) == 0;
	if ((!is_hidden && errno != ENOSPC && errno != EXDEV) || fsync(store) < 0)
		return cannot("remove", name, err);
	/* On NFS, files that a reader has open keep the directory until a later sweep. */
	if (tree_remove(store, is_hidden ? hidden : name) < 0 && !(is_hidden && errno == ENOTEMPTY))
		return cannot("remove", name, err);
	return 0;
}

int snapshot_begin_draft(struct snapshot_draft *draft, const char *name, struct error *err)
{
	*draft = (struct snapshot_draft){ name ? open_store(name, err)
					       : home_open(HOME_SNAPSHOTS, err),
					  -1, "." };
	AUTO_CLOSE int changing = draft->store < 0 ? -1 : home_begin_change(draft->store, err);
	if (changing < 0)
		return -1;
	errno = EEXIST;
	if (name && faccessat(draft->store, name, F_OK, 0) == 0)
		return cannot("make", name, err);
	home_new_id(draft->hidden + 1);
	if (mkdirat(draft->store, draft->hidden, S_IRWXU) < 0 ||
	    (draft->fd = tree_open(draft->store, draft->hidden)) < 0 ||
	    flock(draft->fd, LOCK_SH) < 0)
		return fail_errno(err, "cannot make a directory in " HOME_IN_WORDS);
	return 0;
}

int snapshot_publish(struct snapshot_draft *draft, const char *name, struct error *err)
{
	if (renameat(draft->store, draft->hidden, draft->store, name) < 0 ||
	    fsync(draft->store) < 0)
		return cannot("make", name, err);
	return 0;
}

void snapshot_end_draft(struct snapshot_draft *draft)
{
	if (draft->fd >= 0)
		tree_remove(draft->store, draft->hidden);
	fd_close(&draft->fd);
	fd_close(&draft->store);
}
