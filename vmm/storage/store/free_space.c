#include "free_space.h"

#include <sys/statvfs.h>

#include "home.h"

#define MAX_KEPT_BYTES (64 * MIB)
#define KEPT_SHARE 16 /* a small file system keeps this fraction of its size */
#define NEARLY_FULL_BYTES (256 * KIB)

/* Some file systems have no size, or do not report it. */
static bool measure(int fd, struct statvfs *disk)
{
	return fstatvfs(fd, disk) == 0 && disk->f_blocks;
}

int free_space_check(int fd, uint64_t size, struct error *err)
{
	struct statvfs disk;

	if (!measure(fd, &disk))
		return 0;
	uint64_t kept = MIN(disk.f_blocks / KEPT_SHARE * disk.f_frsize, MAX_KEPT_BYTES);
	if (range_fits(kept, size, disk.f_bavail * disk.f_frsize))
		return 0;
	errno = ENOSPC;
	return fail_errno(err, HOME_IN_WORDS " would have too little free space left for guests");
}

bool free_space_is_exhausted(int fd)
{
	struct statvfs disk;

	return measure(fd, &disk) && disk.f_bavail * disk.f_frsize < NEARLY_FULL_BYTES;
}
