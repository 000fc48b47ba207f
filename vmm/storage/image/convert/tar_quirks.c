#include "tar_quirks.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "clock.h"
#include "util.h"

#define HARD_LINK '1'
#define GNU_SPARSE 'S'
#define GNU_MAGIC "ustar  "
#define USTAR_MAGIC "ustar\00000"
#define GNU_TIMES_BYTES 24 /* GNU's atime and ctime are where ustar's prefix begins */
#define LATEST_GO_TIME_S (INT64_MAX / (int64_t)NS_PER_S)

struct header {
	char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type;
	char link[100], magic[8], user[32], group[32], major[8], minor[8], prefix[155], unused[12];
};

static_assert(sizeof(struct header) == TAR_BLOCK, "a header is a block");

static unsigned compute_checksum(struct header header)
{
	unsigned sum = 0;

	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	return sum;
}

static bool has_right_checksum(const struct header *header)
{
	char text[sizeof(header->checksum) + 1] = "";

	memcpy(text, header->checksum, sizeof(header->checksum));
	return strtoul(text, NULL, 8) == compute_checksum(*header);
}

/* Before version 1.8, Go put the start of a long path there in GNU's format too. */
static bool has_prefix_for_times(const struct header *header)
{
	bool is_number = true;

	for (size_t i = 0; i < GNU_TIMES_BYTES; i++) {
		if (!isascii(header->prefix[i]))
			return false;
		is_number &= strchr("01234567 ", header->prefix[i]) != NULL;
	}
	return !is_number;
}

void tar_quirks_fix_header(char block[TAR_BLOCK])
{
	struct header *header = (struct header *)block;
	bool is_gnu = memcmp(header->magic, GNU_MAGIC, sizeof(header->magic)) == 0;

	if ((!is_gnu && header->type != HARD_LINK) || !has_right_checksum(header))
		return;
	if (is_gnu && has_prefix_for_times(header))
		memcpy(header->magic, USTAR_MAGIC, sizeof(header->magic));
	else if (is_gnu && header->type != GNU_SPARSE)
		memset(header->prefix, 0,
		       sizeof(header->prefix)); /* it could pass for a sparse map */
	/* No data follows a hard link, though some writers give it the size of its file. */
	if (header->type == HARD_LINK)
		snprintf(header->size, sizeof(header->size), "%011o", 0);
	snprintf(header->checksum, sizeof(header->checksum), "%06o", compute_checksum(*header));
}

/* containerd ignores an access control list in text, so its names need not have numbers. */
static void drop_acl_with_names(struct archive_entry *entry)
{
	const int types = ARCHIVE_ENTRY_ACL_TYPE_POSIX1E;
	mode_t mode = archive_entry_perm(entry);
	bool lacks_number = false;
	int type, rights, tag, id;
	const char *name;

	archive_entry_acl_reset(entry, types);
	while (archive_entry_acl_next(entry, types, &type, &rights, &tag, &id, &name) == 0) {
		lacks_number |= id < 0 && name && name[0];
		/* The header had the mask as the group's bits. */
		if (tag == ARCHIVE_ENTRY_ACL_MASK && type == ARCHIVE_ENTRY_ACL_TYPE_ACCESS)
			mode = (mode & ~(mode_t)S_IRWXG) | (mode_t)(rights & 7) << 3;
	}
	if (lacks_number) {
		archive_entry_acl_clear(entry);
		archive_entry_set_perm(entry, mode);
	}
}

/* chown() takes 32 bits, and for -1 it leaves the file to root. */
static uint32_t as_chown_takes(int64_t id)
{
	return (uint32_t)id == UINT32_MAX ? 0 : (uint32_t)id;
}

void tar_quirks_fix_entry(struct archive_entry *entry)
{
	archive_entry_set_uid(entry, as_chown_takes(archive_entry_uid(entry)));
	archive_entry_set_gid(entry, as_chown_takes(archive_entry_gid(entry)));
	if (archive_entry_mtime(entry) < 0 || archive_entry_mtime(entry) > LATEST_GO_TIME_S)
		archive_entry_set_mtime(entry, 0, 0);
	drop_acl_with_names(entry);
}
