/* Shuts the guest down: ends its processes, and leaves its disks clean. */
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"

/* <linux/fs.h> has this, but clashes with <sys/mount.h>. */
#define FIFREEZE _IOWR('X', 119, int)

/* An init cannot be killed, and may keep a file open or start more processes. */
static void freeze(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	ioctl(fd, FIFREEZE, 0);
}

/* Remounting read-only leaves a file system as clean as unmounting it, and works in any order. */
static void settle_disks(void)
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	if (!table)
		return;
	for (const struct mntent *entry; (entry = getmntent(table));)
		if (text_after(entry->mnt_fsname, "/dev/") &&
		    mount(NULL, entry->mnt_dir, NULL, MS_REMOUNT | MS_RDONLY, NULL) < 0)
			freeze(entry->mnt_dir);
	endmntent(table);
}

void power_down(int how)
{
	kill(-1, SIGKILL);
	/* Sync before the wait too, since a process that is stuck in the kernel may never end. */
	sync();
	while (wait(NULL) > 0)
		continue;
	sync();
	settle_disks();
	reboot(how);
}
