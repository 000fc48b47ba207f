#include "room.h"

#include <sys/statvfs.h>

#include "home.h"

#define MAX_KEPT_BYTES (64 * MIB)
#define KEPT_SHARE 16 /* of a small file system */

int room_check(int fd, uint64_t size, struct error *err)
{
	struct statvfs disk;

	/* Not every file system has a size, or tells it. */
	if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
		return 0;
	uint64_t kept = MIN(disk.f_blocks / KEPT_SHARE * disk.f_frsize, MAX_KEPT_BYTES);
	if (range_fits(kept, size, disk.f_bavail * disk.f_frsize))
		return 0;
	errno = ENOSPC;
	return fail_errno(err, HOME_IN_WORDS " would have too little room left for guests");
}
