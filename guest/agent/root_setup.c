/* Sets up the root: makes what it must have before anything is mounted on it or run in it. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "tree.h"
#include "wire.h"

#define MOUNT_OPTIONS "/run/mount/utab"

static int modules = -1;

int root_setup_directory(const char *path, struct error *err)
{
	char slashed[PATH_MAX];

	snprintf(slashed, sizeof(slashed), "%s/", path);
	return tree_make_parents(slashed, 0755) < 0
		       ? fail_errno(err, "cannot make the directory %s", path)
		       : 0;
}

void root_setup_keep_modules(void)
{
	if (access("/" WIRE_MODULES, F_OK) == 0)
		modules =
			open_tree(AT_FDCWD, "/" WIRE_MODULES, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

static void find_modules(char path[PATH_MAX])
{
	struct utsname kernel;

	uname(&kernel);
	snprintf(path, PATH_MAX, "/lib/modules/%s", kernel.release);
}

/*
 * Marks a mount as the initrd's. Otherwise systemd tries to unmount it while udev still has it
 * open, and reports a failure.
 */
static void mark_as_the_initrds(const char *path)
{
	AUTO_FREE char *target = realpath(path, NULL);
	AUTO_CLOSE int table = tree_make_parents(MOUNT_OPTIONS, 0755) < 0
				       ? -1
				       : open(MOUNT_OPTIONS, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (target && table >= 0)
		dprintf(table, "SRC=rootfs TARGET=%s ROOT=/" WIRE_MODULES " OPTS=x-initrd.mount\n",
			target);
}

int root_setup_mount_modules(struct error *err)
{
	char path[PATH_MAX];

	if (modules < 0)
		return 0;
	find_modules(path);
	if (move_mount(modules, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return fail_errno(err, "cannot mount the kernel's modules on %s", path);
	fd_close(&modules);
	if (parameter(WIRE_SETUP_INIT))
		mark_as_the_initrds(path);
	return 0;
}

bool root_setup_has_gateway(void)
{
	return strcmp(parameter(WIRE_SETUP_NETWORK) ?: "", "gateway") == 0;
}

static int root_setup_file(const char *path, struct error *err)
{
	struct stat status;

	if (lstat(path, &status) == 0)
		return 0;
	return tree_make_parents(path, 0755) < 0 || mknod(path, 0644, 0) < 0
		       ? fail_errno(err, "cannot make %s", path)
		       : 0;
}

int root_setup_resolver(struct error *err)
{
	return root_setup_file(ROOT_SETUP_RESOLVER, err);
}

int root_setup_apply(struct error *err)
{
	const char *directory = parameter(WIRE_SETUP_DIRECTORY);
	char path[PATH_MAX];

	if (modules >= 0) {
		find_modules(path);
		if (root_setup_directory(path, err) < 0)
			return -1;
	}
	if (root_setup_has_gateway() && root_setup_resolver(err) < 0)
		return -1;
	/* Any other failure must not stop the boot, and is for a command to report. */
	if ((directory && root_setup_directory(directory, err) < 0 && errno == EROFS) ||
	    (root_setup_file(ROOT_SETUP_HOSTS, err) < 0 && errno == EROFS))
		return -1;
	(void)!symlink(ROOT_SETUP_MOUNT_TABLE_TARGET, ROOT_SETUP_MOUNT_TABLE);
	return 0;
}
