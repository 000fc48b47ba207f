/* Finds the root file system and mounts it so that it can be written. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"

#define DISK "/vmm-disk"
#define SCRATCH "/vmm-scratch"
#define OVERLAY "/vmm-overlay"
#define MAX_PARTITIONS 128
#define KLOG_READ_ALL 3

static const struct format {
	const char *type, *magic;
	uint64_t magic_offset;
	bool read_only;
	const char *options;
} formats[] = {
	/* Zeroing inode tables in the background would only fill the copy-on-write layer. */
	{ "ext4", "\x53\xef", 0x438, false, "noinit_itable" },
	{ "squashfs", "hsqs", 0, true, NULL },
	{ "erofs", "\xe2\xe1\xf5\xe0", 0x400, true, NULL },
	{ "xfs", "XFSB", 0, false, NULL },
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

static int mount_as(const char *type, const char *source, const char *target, unsigned long flags,
		    const char *options, struct error *err)
{
	mkdir(target, 0755);
	int result = mount(source, target, type, flags, options);
	if (result < 0 && errno == ENODEV) {
		if (module_load(DISK, type, err) < 0 && module_load("", type, err) < 0)
			return fail_within(err,
					   "the root needs %s, which the kernel lacks: ", type);
		result = mount(source, target, type, flags, options);
	}
	if (result == 0)
		return 0;
	error_set(err, errno, "cannot mount the root, %s, as %s", source, type);
	add_kernel_reason(source, err);
	return -1;
}

static int mount_disk(const char *device, const struct format *format, struct error *err)
{
	return mount_as(format->type, device, DISK, format->read_only ? MS_RDONLY : 0,
			format->options, err);
}

/* As opposed to a partition for /boot, for firmware or for data. */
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

	if (mount_as("tmpfs", "tmpfs", SCRATCH, 0, NULL, err) < 0)
		return -1;
	/* The upper directory gives the merged root its mode. */
	if (stat(DISK, &top) < 0 || mkdir(SCRATCH "/work", 0700) < 0 ||
	    mkdir(SCRATCH "/upper", 0) < 0 || chmod(SCRATCH "/upper", top.st_mode) < 0)
		return fail_errno(err, "cannot prepare an overlay for the root");
	return mount_as("overlay", "overlay", OVERLAY, 0,
			"lowerdir=" DISK ",upperdir=" SCRATCH "/upper,workdir=" SCRATCH "/work",
			err);
}

int root_enter(const char *device, struct error *err)
{
	if (access(device, F_OK) < 0)
		return fail(err, "root=%s names no device; name one such as /dev/vda2", device);
	const struct format *format = mount_root(device, err);
	if (!format || (format->read_only && lay_memory_over_disk(err) < 0))
		return -1;
	return mounts_switch_root(format->read_only ? OVERLAY : DISK, err);
}
