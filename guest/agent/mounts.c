/* The kernel's own file systems, and the move from the initramfs to a root. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"

#define KLOG_READ_ALL 3
#include "wire.h"

#define DATA_ONLY (MS_NOSUID | MS_NODEV | MS_NOEXEC)

struct mount_point {
	const char *path, *type;
	unsigned long flags;
	const char *options;
};

static const struct mount_point essential[] = {
	{ "/dev", "devtmpfs", MS_NOSUID, "mode=0755" },
	{ "/proc", "proc", DATA_ONLY, NULL },
	{ "/sys", "sysfs", DATA_ONLY, NULL },
};

static const struct mount_point customary[] = {
	{ "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=0620,ptmxmode=0666" },
	{ "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777" },
	{ "/dev/mqueue", "mqueue", DATA_ONLY, NULL },
	{ "/sys/fs/cgroup", "cgroup2", DATA_ONLY, NULL },
};

static int add(const struct mount_point *point)
{
	mkdir(point->path, 0755);
	return mount(point->type, point->path, point->type, point->flags, point->options);
}

int mounts_add_essential(struct error *err)
{
	FOR_EACH (point, essential)
		if (add(point) < 0)
			return fail_errno(err, "cannot mount %s on %s", point->type, point->path);
	return 0;
}

/* A kernel may have been built without any of these, and most programs will not mind. */
void mounts_add_customary(void)
{
	static const struct {
		const char *path, *target;
	} links[] = {
		{ "/dev/fd", "/proc/self/fd" },
		{ "/dev/stdin", "/proc/self/fd/0" },
		{ "/dev/stdout", "/proc/self/fd/1" },
		{ "/dev/stderr", "/proc/self/fd/2" },
	};

	FOR_EACH (point, customary)
		add(point);
	FOR_EACH (link, links)
		if (symlink(link->target, link->path) < 0)
			break;
}

int mounts_cover(const char *path, const char *file)
{
	AUTO_CLOSE int tree = open_tree(AT_FDCWD, file, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	return tree < 0 ? -1 : move_mount(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}

static dev_t initramfs;

static int remove_from_initramfs(const char *path, const struct stat *status, int kind,
				 struct FTW *place)
{
	(void)place;
	if (status->st_dev != initramfs || strcmp(path, "/" WIRE_MODULES) == 0)
		return FTW_SKIP_SUBTREE;
	if (kind == FTW_F)
		unlink(path);
	return FTW_CONTINUE;
}

/* Nothing can unmount an initramfs, so its files would hold their memory for good. */
static void free_initramfs(void)
{
	struct stat status;

	if (stat("/", &status) < 0)
		return;
	initramfs = status.st_dev;
	nftw("/", remove_from_initramfs, 16, FTW_PHYS | FTW_ACTIONRETVAL);
}

int mounts_switch_root(const char *directory, struct error *err)
{
	char target[PATH_MAX];

	FOR_EACH (point, essential) {
		snprintf(target, sizeof(target), "%s%s", directory, point->path);
		mkdir(target, 0755);
		if (mount(point->path, target, NULL, MS_MOVE, NULL) < 0)
			return fail_errno(err, "cannot mount %s on the root", point->path);
	}
	free_initramfs();
	if (chdir(directory) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
		return fail_errno(err, "cannot switch to the root");
	return 0;
}

/* mount() says only EINVAL. The file system says why, in the kernel's log. */
static void add_kernel_reason(const char *source, struct error *err)
{
	char log[1024] = "", mark[64];
	const char *reason = NULL;

	snprintf(mark, sizeof(mark), "%s): ", basename(source));
	klogctl(KLOG_READ_ALL, log, sizeof(log) - 1);
	for (const char *next = log; (next = strstr(next, mark)); next++)
		reason = next + strlen(mark);
	if (reason)
		text_append(err->text, sizeof(err->text), " (%.*s)", (int)strcspn(reason, "\n"),
			    reason);
}

int mounts_add(const char *what, const char *type, const char *source, const char *target,
	       unsigned long flags, const char *options, struct error *err)
{
	mkdir(target, 0755);
	int result = mount(source, target, type, flags, options);
	if (result < 0 && errno == ENODEV) {
		if (module_load(ROOT_DISK, type, err) < 0 && module_load("", type, err) < 0)
			return fail_within(err, "%s needs %s, which the kernel lacks: ", what,
					   type);
		result = mount(source, target, type, flags, options);
	}
	if (result == 0)
		return 0;
	error_set(err, errno, "cannot mount %s, %s, as %s", what, source, type);
	add_kernel_reason(source, err);
	return -1;
}
