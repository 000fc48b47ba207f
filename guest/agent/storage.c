/* What the options ask of the guest's file systems: growth, volumes and a read-only root. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "wire.h"

/* The kernel's own headers have this only from 6.4. */
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

int storage_grow(const char *device, const char *mounted_at, struct error *err)
{
	AUTO_CLOSE int disk = open(device, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int top = open(mounted_at, O_RDONLY | O_CLOEXEC);
	struct statfs status;

	if (disk < 0 || top < 0 || fstatfs(top, &status) < 0)
		return fail_errno(err, "cannot examine the root");
	uint64_t blocks = (uint64_t)(lseek(disk, 0, SEEK_END) / status.f_bsize);
	if (ioctl(top, EXT4_IOC_RESIZE_FS, &blocks) < 0)
		return fail_errno(err, "cannot grow the root's file system to --disk-size");
	return 0;
}

struct volume {
	char device[sizeof("/dev/vda")];
	bool read_only;
	const char *path;
};

/* A volume's parameter is named for its device, and holds "ro" or "rw" and then the path. */
static bool find_volume(int letter, struct volume *volume)
{
	char name[sizeof(WIRE_SETUP_VOLUME) + 1];

	snprintf(name, sizeof(name), WIRE_SETUP_VOLUME "%c", letter);
	snprintf(volume->device, sizeof(volume->device), "/dev/vd%c", letter);
	const char *value = parameter(name);
	if (!value)
		return false;
	volume->read_only = value[1] == 'o';
	volume->path = value + strlen("ro");
	return true;
}

int storage_make_mount_points(struct error *err)
{
	static const char *const always[] = { ROOT_SETUP_MOUNT_POINTS };
	struct volume volume;

	FOR_EACH (path, always)
		if (root_setup_directory(*path, err) < 0)
			return -1;
	for (int letter = 'a'; letter <= 'z'; letter++)
		if (find_volume(letter, &volume) && root_setup_directory(volume.path, err) < 0)
			return -1;
	return root_setup_apply(err);
}

/* The supervisor lists a volume before any that is inside it. */
static int mount_volumes(struct error *err)
{
	struct volume volume;

	for (int letter = 'a'; letter <= 'z'; letter++) {
		if (!find_volume(letter, &volume))
			continue;
		if (root_setup_directory(volume.path, err) < 0 ||
		    mounts_add("a volume", "ext4", volume.device, volume.path,
			       volume.read_only ? MS_RDONLY : 0,
			       volume.read_only ? NULL : EXT4_OPTIONS, err) < 0)
			return -1;
	}
	return 0;
}

static int mount_memory(const char *path, const char *options, struct error *err)
{
	if (root_setup_directory(path, err) < 0)
		return -1;
	return mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0
		       ? fail_errno(err, "cannot mount a tmpfs on %s", path)
		       : 0;
}

/* An init keeps the /run that it finds, and would otherwise hide what we have put there. */
int storage_mount(struct error *err)
{
	bool read_only = parameter(WIRE_SETUP_READ_ONLY);

	if ((read_only && mount_memory("/tmp", "mode=1777", err) < 0) ||
	    ((read_only || parameter(WIRE_SETUP_INIT)) &&
	     mount_memory("/run", "mode=0755", err) < 0))
		return -1;
	return mount_volumes(err);
}
