#include "disks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "blk/layer.h"
#include "fd.h"
#include "host.h"

#define MAKE_IMAGE "make an image of it with: mke2fs -t ext4 -d DIRECTORY root.ext4 2G"
#define CONVERT "convert it with: qemu-img convert -O raw FILE disk.raw"

/* These only ever refuse a file. Every disk is served as raw bytes, whatever it holds. */
static const struct mistake {
	uint64_t offset;
	const char *magic, *kind, *advice;
	bool for_any_disk; /* a task may well want to read an archive from a disk */
} mistakes[] = {
	{ 0, "QFI\xfb", "a qcow2 image", CONVERT, true },
	{ 0, "KDMV", "a VMDK image", CONVERT, false },
	{ 0, "vhdxfile", "a VHDX image", CONVERT, false },
	{ 257, "ustar", "a tar archive", "unpack it, and " MAKE_IMAGE, false },
	{ 0, "\x1f\x8b\x08", "compressed with gzip", "decompress it first", false },
	{ 0,
	  "\xfd"
	  "7zXZ",
	  "compressed with xz", "decompress it first", false },
	{ 0, "\x28\xb5\x2f\xfd", "compressed with zstd", "decompress it first", false },
	{ 0, "07070", "a cpio archive", "give it with --initrd", false },
};

static int open_image(const char *path, bool is_root, bool writable, struct error *err)
{
	const char *what = is_root ? "the root" : "the disk";
	AUTO_CLOSE int fd = host_open_input(what, path, writable ? O_RDWR : O_RDONLY, err);
	char start[512] = "";

	if (fd < 0)
		return -1;
	if (fd_read_at(fd, start, sizeof(start), 0) < 0)
		return fail_errno(err, "cannot read %s %s", what, path);
	FOR_EACH (mistake, mistakes)
		if ((is_root || mistake->for_any_disk) &&
		    memcmp(start + mistake->offset, mistake->magic, strlen(mistake->magic)) == 0)
			return fail(err, "%s %s is %s; %s", what, path, mistake->kind,
				    mistake->advice);

	if (flock(fd, (writable ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
		return fd_take(&fd);
	if (errno == EWOULDBLOCK)
		return fail(err,
			    "%s %s is locked: it is in use, and a disk that is written cannot be "
			    "shared",
			    what, path);
	/* Some file systems have no locks. A reader can do without. */
	return writable ? fail_errno(err, "cannot lock %s %s", what, path) : fd_take(&fd);
}

static int add_root(const char *path, struct monitor_config *monitor, struct error *err)
{
	unsigned index = monitor->boot.disks++;
	int *image = &monitor->fds[MONITOR_FD_IMAGES + index];
	int *layer = &monitor->fds[MONITOR_FD_LAYERS + index];
	struct stat status;

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return fail(err, "the root %s is a directory; " MAKE_IMAGE, path);
	monitor->disks[index].scratch = true;
	*image = open_image(path, true, false, err);
	if (*image < 0)
		return -1;
	*layer = host_open_scratch(err);
	return *layer < 0 ? -1 : layer_create(*layer, *image, err);
}

static bool cut_suffix(char *text, const char *suffix)
{
	char *colon = strrchr(text, ':');

	if (!colon || strcmp(colon, suffix) != 0)
		return false;
	*colon = '\0';
	return true;
}

static int add_disk(const char *name, struct monitor_config *monitor, struct error *err)
{
	AUTO_FREE char *path = strdup(name);

	if (!path)
		return fail_errno(err, "cannot add a disk");
	if (monitor->boot.disks == LAYOUT_MAX_DISKS)
		return fail(err, "too many disks: the limit is %d, with the root",
			    LAYOUT_MAX_DISKS);
	unsigned index = monitor->boot.disks++;
	bool read_only = !cut_suffix(path, ":rw") && cut_suffix(path, ":ro");
	monitor->disks[index].read_only = read_only;
	monitor->fds[MONITOR_FD_IMAGES + index] = open_image(path, false, !read_only, err);
	return monitor->fds[MONITOR_FD_IMAGES + index] < 0 ? -1 : 0;
}

int disks_open(const struct vmm_config *config, struct monitor_config *monitor, struct error *err)
{
	if (config->rootfs && add_root(config->rootfs, monitor, err) < 0)
		return -1;
	for (const char *const *disk = config->disks; disk && *disk; disk++)
		if (add_disk(*disk, monitor, err) < 0)
			return -1;
	return 0;
}

bool disks_are_kept(const struct monitor_config *monitor)
{
	for (unsigned i = 0; i < monitor->boot.disks; i++)
		if (!monitor->disks[i].read_only && !monitor->disks[i].scratch)
			return true;
	return false;
}

void disks_unlock(const struct monitor_config *monitor)
{
	for (unsigned i = 0; i < monitor->boot.disks; i++)
		flock(monitor->fds[MONITOR_FD_IMAGES + i], LOCK_UN);
}
