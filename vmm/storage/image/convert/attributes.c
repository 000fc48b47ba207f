#include "attributes.h"

#include <archive.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/stat.h>

#include "text.h"

#define MAX_ACL_ENTRIES 500 /* more would not fit in a block */

static const struct acl_kind {
	int type;
	const char *name;
} acl_kinds[] = { { ARCHIVE_ENTRY_ACL_TYPE_ACCESS, "system.posix_acl_access" },
		  { ARCHIVE_ENTRY_ACL_TYPE_DEFAULT, "system.posix_acl_default" } };

static const struct {
	int theirs;
	uint16_t ours;
} acl_tags[] = {
	{ ARCHIVE_ENTRY_ACL_USER_OBJ, ACL_USER_OBJ },	{ ARCHIVE_ENTRY_ACL_USER, ACL_USER },
	{ ARCHIVE_ENTRY_ACL_GROUP_OBJ, ACL_GROUP_OBJ }, { ARCHIVE_ENTRY_ACL_GROUP, ACL_GROUP },
	{ ARCHIVE_ENTRY_ACL_MASK, ACL_MASK },		{ ARCHIVE_ENTRY_ACL_OTHER, ACL_OTHER },
};

/*
 * Other systems' attributes mean nothing to Linux, and SELinux labels only on their own host. Linux
 * allows a user's attributes only on regular files and directories.
 */
static bool is_kept(const char *name, mode_t mode)
{
	if (text_after(name, "user."))
		return S_ISREG(mode) || S_ISDIR(mode);
	FOR_EACH (kind, acl_kinds)
		if (strcmp(name, kind->name) == 0)
			return true;
	return text_after(name, "trusted.") ||
	       (text_after(name, "security.") && strcmp(name, "security.selinux") != 0);
}

static int set(struct ext2_xattr_handle *handle, const char *name, const void *value, size_t size,
	       struct error *err)
{
	errcode_t code = strlen(name) > EXT2_NAME_LEN || size > EXT4_BLOCK_BYTES
				 ? EXT2_ET_EA_NO_SPACE
				 : ext2fs_xattr_set(handle, name, value ?: "", size);

	if (code == EXT2_ET_EA_NO_SPACE)
		return fail(err, "its extended attributes are too large; the limit is 4K together");
	return code ? fail(err, "cannot give it the attribute %s: %s", name, error_message(code))
		    : 0;
}

static int compare_entries(const void *one, const void *other)
{
	const struct posix_acl_xattr_entry *a = one, *b = other;

	return a->e_tag - b->e_tag ?: (a->e_id > b->e_id) - (a->e_id < b->e_id);
}

/*
 * If a file has an access control list, the group bits of its mode must be the list's mask.
 * libarchive has put the group's own rights there.
 */
static errcode_t show_mask(ext2_filsys fs, ext2_ino_t number, int mask)
{
	struct ext2_inode inode;
	errcode_t code = ext2fs_read_inode(fs, number, &inode);

	inode.i_mode = (uint16_t)((inode.i_mode & ~LINUX_S_IRWXG) | (mask & 7) << 3);
	return code ?: ext2fs_write_inode(fs, number, &inode);
}

/* Sets *MASK to the list's mask, if it has one. */
static int set_acl(struct ext2_xattr_handle *handle, struct archive_entry *entry,
		   const struct acl_kind *kind, int *mask, struct error *err)
{
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
	} acl = { .header.a_version = POSIX_ACL_XATTR_VERSION };
	int count = archive_entry_acl_reset(entry, kind->type);

	if (count > MAX_ACL_ENTRIES)
		return fail(err, "its access control list is too long");
	for (int i = 0, type, rights, tag, id; i < count; i++) {
		const char *name;

		archive_entry_acl_next(entry, kind->type, &type, &rights, &tag, &id, &name);
		if (id < 0 && name && name[0])
			return fail(err, "its access control list names %s, and gives no number",
				    name);
		acl.entries[i] = (struct posix_acl_xattr_entry){ 0, rights & 7, (uint32_t)id };
		FOR_EACH (known, acl_tags)
			if (known->theirs == tag)
				acl.entries[i].e_tag = known->ours;
		if (tag == ARCHIVE_ENTRY_ACL_MASK && type == ARCHIVE_ENTRY_ACL_TYPE_ACCESS)
			*mask = rights;
	}
	qsort(acl.entries, (size_t)count, sizeof(*acl.entries), compare_entries);
	return count ? set(handle, kind->name, &acl,
			   sizeof(acl.header) + (size_t)count * sizeof(*acl.entries), err)
		     : 0;
}

/*
 * GNU tar may give an access control list both as text and as an attribute. The attribute wins,
 * since only that is sure to have numeric ids.
 */
static int set_all(struct ext2_xattr_handle *handle, mode_t mode, struct archive_entry *entry,
		   int *mask, struct error *err)
{
	bool has_acl[ARRAY_LEN(acl_kinds)] = { false };
	const char *name;
	const void *value;
	size_t size;

	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
		if (is_kept(name, mode) && set(handle, name, value, size, err) < 0)
			return -1;
		FOR_EACH (kind, acl_kinds)
			has_acl[kind - acl_kinds] |= strcmp(name, kind->name) == 0;
	}
	FOR_EACH (kind, acl_kinds)
		if (set_acl(handle, entry, kind, mask, err) < 0 && !has_acl[kind - acl_kinds])
			return -1;
	return 0;
}

int attributes_write(ext2_filsys fs, ext2_ino_t number, mode_t mode, struct archive_entry *entry,
		     struct error *err)
{
	struct ext2_xattr_handle *handle;
	int mask = -1;

	if (!archive_entry_xattr_reset(entry) && !archive_entry_acl_types(entry))
		return 0;
	if (ext4_check(ext2fs_xattrs_open(fs, number, &handle), err) < 0)
		return -1;
	int result = ext4_check(ext2fs_xattrs_read(handle), err) < 0
			     ? -1
			     : set_all(handle, mode, entry, &mask, err);
	ext2fs_xattrs_close(&handle);
	return result < 0 || mask < 0 ? result : ext4_check(show_mask(fs, number, mask), err);
}

struct reading {
	struct ext2_xattr_handle *handle;
	struct archive_entry *entry;
	errcode_t code;
};

/*
 * The iterator gives an access control list as ext4 stores it. Only ext2fs_xattr_get() gives it in
 * the form that Linux shows.
 */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int read_one(char *name, char *stored, size_t size, void *context)
{
	struct reading *reading = context;
	AUTO_FREE void *value = NULL;

	(void)stored;
	reading->code = ext2fs_xattr_get(reading->handle, name, &value, &size);
	if (reading->code)
		return XATTR_ABORT;
	archive_entry_xattr_add_entry(reading->entry, name, value, size);
	return 0;
}

errcode_t attributes_read(ext2_filsys fs, ext2_ino_t number, struct archive_entry *entry)
{
	struct reading reading = { .entry = entry };
	errcode_t code = ext2fs_xattrs_open(fs, number, &reading.handle);

	if (code)
		return code == EXT2_ET_MISSING_EA_FEATURE ? 0 : code;
	code = ext2fs_xattrs_read(reading.handle)
		       ?: ext2fs_xattrs_iterate(reading.handle, read_one, &reading);
	ext2fs_xattrs_close(&reading.handle);
	return code ?: reading.code;
}
