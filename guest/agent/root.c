/* Finds the root file system and mounts it so that it can be written. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"
#include "wire.h"

#define DISK ROOT_DISK
#define SCRATCH "/vmm-scratch"
#define OVERLAY "/vmm-overlay"
#define MAX_PARTITIONS 128

static const struct format {
	const char *type, *magic;
	uint64_t magic_offset;
	bool read_only;
	const char *options;
} formats[] = {
	{ "ext4", "\x53\xef", 0x438, false, EXT4_OPTIONS }, { "squashfs", "hsqs", 0, true, NULL },
	{ "erofs", "\xe2\xe1\xf5\xe0", 0x400, true, NULL }, { "xfs", "XFSB", 0, false, NULL },
	{ "btrfs", "_BHRfS_M", 0x10040, false, NULL },
};

static const struct format *identify(const char *device)
{
	AUTO_CLOSE int fd = open(device, O_RDONLY | O_CLOEXEC);
	char bytes[8];

	FOR_EACH (format, formats)
		if (fd_read_at(fd, bytes, sizeof(bytes), format->magic_offset) == sizeof(bytes) &&
		    memcmp(bytes, format->magic, strlen(format->magic)) == 0)
			return format;
	return NULL;
}

static int mount_disk(const char *device, const struct format *format, struct error *err)
{
	if (format->read_only || parameter(WIRE_SETUP_READ_ONLY))
		return mounts_add("the root", format->type, device, DISK, MS_RDONLY, NULL, err);
	return mounts_add("the root", format->type, device, DISK, 0, format->options, err);
}

/* Whether the mounted partition is a root, and not one for /boot, firmware or data. */
static bool disk_holds_a_system(void)
{
	static const char *const signs[] = { DISK "/usr", DISK "/bin", DISK "/sbin" };

	FOR_EACH (sign, signs)
		if (faccessat(AT_FDCWD, *sign, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			return true;
	return false;
}

/* Mounts the first partition that has a system on it or, with ANY, that has a file system. */
static const struct format *mount_partition(const char *disk, bool any, struct error *err)
{
	char device[PATH_MAX];

	for (int number = 1; number <= MAX_PARTITIONS; number++) {
		snprintf(device, sizeof(device), "%s%d", disk, number);
		const struct format *format = identify(device);
		if (!format || mount_disk(device, format, err) < 0)
			continue;
		if (any || disk_holds_a_system())
			return format;
		umount(DISK);
	}
	return NULL;
}

static const struct format *mount_root(const char *device, struct error *err)
{
	const struct format *format = identify(device);

	if (format)
		return mount_disk(device, format, err) < 0 ? NULL : format;
	error_set(err, 0, "the root, %s, holds no ext4, squashfs, erofs, xfs or btrfs file system",
		  device);
	format = mount_partition(device, false, err);
	return format ? format : mount_partition(device, true, err);
}

static int lay_memory_over_disk(struct error *err)
{
	struct stat top;

	if (mounts_add("the root", "tmpfs", "tmpfs", SCRATCH, 0, NULL, err) < 0)
		return -1;
	/* The upper directory gives the merged root its mode. */
	if (stat(DISK, &top) < 0 || mkdir(SCRATCH "/work", 0700) < 0 ||
	    mkdir(SCRATCH "/upper", 0) < 0 || chmod(SCRATCH "/upper", top.st_mode) < 0)
		return fail_errno(err, "cannot prepare an overlay for the root");
	return mounts_add("the root", "overlay", "overlay", OVERLAY, 0,
			  "lowerdir=" DISK ",upperdir=" SCRATCH "/upper,workdir=" SCRATCH "/work",
			  err);
}

/* Links in the paths must mean what they will mean once DIRECTORY is the root. */
static int make_mount_points_in(const char *directory, struct error *err)
{
	AUTO_CLOSE int old_root = open("/", O_PATH | O_CLOEXEC);

	if (old_root < 0 || chroot(directory) < 0)
		return fail_errno(err, "cannot enter the root");
	int result = storage_make_mount_points(err);
	if (fchdir(old_root) < 0 || chroot(".") < 0)
		return fail_errno(err, "cannot leave the root");
	return result;
}

/* Missing mount points go into a second layer. With no upper one, no remount makes it writable. */
static int enter_read_only(struct error *err)
{
	if (make_mount_points_in(DISK, err) == 0)
		return mounts_switch_root(DISK, err);
	if (lay_memory_over_disk(err) < 0 || make_mount_points_in(OVERLAY, err) < 0)
		return -1;
	if (umount(OVERLAY) < 0)
		return fail_errno(err, "cannot seal the root");
	if (mounts_add("the root", "overlay", "overlay", OVERLAY, MS_RDONLY,
		       "lowerdir=" SCRATCH "/upper:" DISK, err) < 0)
		return -1;
	return mounts_switch_root(OVERLAY, err);
}

static int grow(const char *device, const struct format *format, struct error *err)
{
	if (strcmp(format->type, "ext4") != 0)
		return fail(err, "--disk-size needs an ext4 root, and this one is %s",
			    format->type);
	if (!identify(device) || isdigit((unsigned char)device[strlen(device) - 1]))
		return fail(err, "--disk-size cannot grow a root that is in a partition");
	return storage_grow(device, DISK, err);
}

int root_enter(const char *device, struct error *err)
{
	if (access(device, F_OK) < 0)
		return fail(err, "root=%s names no device; name one such as /dev/vda2", device);
	const struct format *format = mount_root(device, err);
	if (!format)
		return -1;
	const char *growth = parameter(WIRE_SETUP_GROW);
	if (growth && grow(device, format, err) < 0) {
		if (strcmp(growth, "must") == 0)
			return -1;
		fprintf(stderr, WIRE_GROW_FAILURE "%s\n", err->text);
		tcdrain(STDERR_FILENO); /* The host must have the line before we dial. */
	}
	if (parameter(WIRE_SETUP_READ_ONLY))
		return enter_read_only(err);
	if (!format->read_only)
		return mounts_switch_root(DISK, err);
	if (parameter(WIRE_SETUP_PERSISTENT))
		return fail(err,
			    "a %s root cannot keep what is written to it; add --read-only, or use "
			    "an ext4 one",
			    format->type);
	return lay_memory_over_disk(err) < 0 ? -1 : mounts_switch_root(OVERLAY, err);
}
