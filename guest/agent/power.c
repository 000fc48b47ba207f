#include <mntent.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

#include "setup.h"
#include "text.h"

/* To go read-only leaves a file system as clean as to unmount it, and needs no order. */
static void settle_disks(void)
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	if (!table)
		return;
	for (const struct mntent *entry; (entry = getmntent(table));)
		if (text_after(entry->mnt_fsname, "/dev/"))
			mount(NULL, entry->mnt_dir, NULL, MS_REMOUNT | MS_RDONLY, NULL);
	endmntent(table);
}

void power_down(int how)
{
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		continue;
	settle_disks();
	sync();
	reboot(how);
}
