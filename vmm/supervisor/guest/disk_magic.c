#include "disk_magic.h"

#include <linux/magic.h>
#include <string.h>

#include "fd.h"

/* These describe ext4's superblock. */
#define EXT4_MAGIC_OFFSET 0x438
#define EXT4_INCOMPAT_OFFSET 0x460
#define EXT4_INCOMPAT_RECOVER 0x4

#define CONVERT "convert it with: qemu-img convert -O raw FILE disk.raw"

/* These only ever refuse a file. Every disk is served as raw bytes, whatever it holds. */
static const struct mistake {
	uint64_t offset;
	const char *magic, *kind, *advice;
	/* Otherwise only a root is refused, as a task may read an archive from a disk. */
	bool for_any_disk;
} mistakes[] = {
	{ 0, "QFI\xfb", "a qcow2 image", CONVERT, true },
	{ 0, "KDMV", "a VMDK image", CONVERT, false },
	{ 0, "vhdxfile", "a VHDX image", CONVERT, false },
	{ 257, "ustar", "a tar archive", MAKE_IMAGE, false },
	{ 0, "\x1f\x8b\x08", "compressed with gzip", "decompress it first", false },
	{ 0,
	  "\xfd"
	  "7zXZ",
	  "compressed with xz", "decompress it first", false },
	{ 0, "\x28\xb5\x2f\xfd", "compressed with zstd", "decompress it first", false },
	{ 0, "07070", "a cpio archive", "give it with `--initrd`", false },
};

int disk_magic_check(int fd, bool is_root, struct error *err)
{
	char start[512] = "";

	if (fd_read_at(fd, start, sizeof(start), 0) < 0)
		return fail_errno(err, "cannot be read");
	FOR_EACH (mistake, mistakes)
		if ((is_root || mistake->for_any_disk) &&
		    memcmp(start + mistake->offset, mistake->magic, strlen(mistake->magic)) == 0)
			return fail(err, "is %s; %s", mistake->kind, mistake->advice);
	return 0;
}

bool disk_magic_needs_recovery(int fd)
{
	uint32_t features = 0;
	uint16_t magic = 0;

	fd_read_at(fd, &magic, sizeof(magic), EXT4_MAGIC_OFFSET);
	fd_read_at(fd, &features, sizeof(features), EXT4_INCOMPAT_OFFSET);
	return magic == EXT4_SUPER_MAGIC && features & EXT4_INCOMPAT_RECOVER;
}
