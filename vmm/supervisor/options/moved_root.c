#include "moved_root.h"

#include <fcntl.h>
#include <unistd.h>

#include "content.h"
#include "fd.h"
#include "host.h"
#include "tree.h"

struct root {
	const char *path;
	int fd;
};

static int update_snapshot(void *context, int store, const char *name, struct error *err)
{
	const struct root *root = context;
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	AUTO_CLOSE int directory = tree_open(store, name);
	const char **path = &saved.record.config.rootfs;
	struct error ignored;

	if (checkpoint_load(directory, &saved, true, &ignored) < 0 || !*path ||
	    access(*path, F_OK) == 0 || errno != ENOENT ||
	    content_check_root(root->fd, &saved.record, &saved, directory, &ignored) < 0)
		return 0;
	*path = root->path;
	return checkpoint_save(directory, &saved, true, err) < 0
		       ? fail_within(
				 err,
				 "the sandbox has its new `--rootfs`, but not the snapshot %s: ",
				 name)
		       : 0;
}

int moved_root_update_snapshots(const char *rootfs, struct error *err)
{
	AUTO_CLOSE int fd = host_open_input("the root", rootfs, O_RDONLY, err);

	return fd < 0 ? -1
		      : home_walk(HOME_SNAPSHOTS, update_snapshot, &(struct root){ rootfs, fd },
				  err);
}
