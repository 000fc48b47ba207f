/* The format is in the kernel's Documentation/driver-api/early-userspace/buffer-format.rst. */
#include "cpio.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "fd.h"

static int pad(int archive)
{
	off_t at = lseek(archive, 0, SEEK_CUR);

	return at < 0 ? -1 : fd_write_all(archive, "\0\0", (size_t)(-at & 3));
}

off_t cpio_write_header(int archive, const struct cpio_entry *entry)
{
	off_t size = S_ISREG(entry->mode) ? lseek(entry->contents, 0, SEEK_END) : 0;

	/* Inode, mode, owner, group, links, time, size, two devices, name size and checksum. */
	if (size < 0 ||
	    dprintf(archive, "070701%08x%08x%08x%08x%08x%08x%08lx%08x%08x%08x%08x%08zx%08x%s%c", 0,
		    entry->mode, 0, 0, 1, 0, size, 0, 0, major(entry->device), minor(entry->device),
		    strlen(entry->name) + 1, 0, entry->name, '\0') < 0 ||
	    pad(archive) < 0)
		return -1;
	return size;
}

int cpio_write(int archive, const struct cpio_entry *entry)
{
	off_t size = cpio_write_header(archive, entry);

	for (off_t at = 0; at < size;) {
		errno = ENODATA;
		if (sendfile(archive, entry->contents, &at, (size_t)(size - at)) <= 0)
			return -1;
	}
	return size < 0 ? -1 : pad(archive);
}
