#include "inode.h"

#include <string.h>
#include <sys/stat.h>

#include "attributes.h"
#include "contents.h"

#define EXTRA_BYTES (sizeof(struct ext2_inode_large) - EXT2_GOOD_OLD_INODE_SIZE)
#define LATEST_TIME INT64_C(0x37fffffff)
#define MAX_MAJOR 0xfff
#define MAX_MINOR 0xfffff

/* A whole slot of the inode table, including the space for extended attributes. */
union inode {
	struct ext2_inode small;
	struct ext2_inode_large large;
	char bytes[2 * EXT2_GOOD_OLD_INODE_SIZE];
};

/* The extra word has the nanoseconds, above two bits that count eras of 2^32 seconds. */
static void set_times(struct ext2_inode_large *inode, struct archive_entry *entry)
{
	int64_t seconds = MAX(INT32_MIN, MIN(archive_entry_mtime(entry), LATEST_TIME));
	uint32_t era = (uint32_t)((seconds - (int32_t)seconds) >> 32);

	inode->i_mtime = inode->i_atime = inode->i_ctime = inode->i_crtime = (uint32_t)seconds;
	inode->i_mtime_extra = inode->i_atime_extra = inode->i_ctime_extra = inode->i_crtime_extra =
		(uint32_t)archive_entry_mtime_nsec(entry) << 2 | era;
}

static int set_owner(struct ext2_inode *inode, struct archive_entry *entry, struct error *err)
{
	uint64_t uid = (uint64_t)archive_entry_uid(entry), gid = (uint64_t)archive_entry_gid(entry);

	if (uid >= UINT32_MAX || gid >= UINT32_MAX)
		return fail(err, "its owner is %ld:%ld, which Linux does not allow", uid, gid);
	inode->i_uid = (uint16_t)uid;
	inode->i_gid = (uint16_t)gid;
	ext2fs_set_i_uid_high(*inode, (uint16_t)(uid >> 16));
	ext2fs_set_i_gid_high(*inode, (uint16_t)(gid >> 16));
	return 0;
}

static int set_device(struct ext2_inode *inode, struct archive_entry *entry, struct error *err)
{
	dev_t major = archive_entry_rdevmajor(entry), minor = archive_entry_rdevminor(entry);

	if (major > MAX_MAJOR || minor > MAX_MINOR)
		return fail(err, "it is the device %lu:%lu, which Linux does not allow", major,
			    minor);
	inode->i_block[1] = (uint32_t)((minor & 0xff) | major << 8 | (minor >> 8) << 20);
	return 0;
}

/* The inode has its type already. */
static int set_metadata(union inode *inode, struct archive_entry *entry, struct error *err)
{
	mode_t type = inode->small.i_mode & S_IFMT;

	inode->small.i_mode =
		(uint16_t)(type |
			   (S_ISLNK(type) ? ACCESSPERMS : archive_entry_perm(entry) & ALLPERMS));
	set_times(&inode->large, entry);
	return set_owner(&inode->small, entry, err);
}

static int describe(union inode *inode, struct archive_entry *entry, struct error *err)
{
	mode_t mode = archive_entry_mode(entry);
	const char *target = archive_entry_symlink(entry) ?: "";
	size_t size = strlen(target);

	inode->large.i_mode = (uint16_t)mode;
	inode->large.i_links_count = 1;
	inode->large.i_extra_isize = EXTRA_BYTES;
	if (S_ISLNK(mode) && (!size || size >= PATH_MAX))
		return fail(err, "it is a symbolic link whose target is empty or too long");
	if (S_ISLNK(mode) && size < sizeof(inode->small.i_block)) {
		memcpy(inode->small.i_block, target, size);
		inode->small.i_size = (uint32_t)size;
	}
	if ((S_ISCHR(mode) || S_ISBLK(mode)) && set_device(&inode->small, entry, err) < 0)
		return -1;
	return set_metadata(inode, entry, err);
}

static int write_long_target(struct ext4 *ext4, ext2_ino_t number, const char *target,
			     struct error *err)
{
	struct contents contents;

	if (contents_begin(&contents, ext4, number, err) < 0 ||
	    contents_add(&contents, 0, target, strlen(target), err) < 0)
		return -1;
	return contents_end(&contents, strlen(target), err);
}

static errcode_t store(ext2_filsys fs, ext2_ino_t number, union inode *inode)
{
	return ext2fs_write_inode_full(fs, number, &inode->small, sizeof(*inode));
}

int inode_write(struct ext4 *ext4, struct archive_entry *entry, ext2_ino_t *number,
		struct error *err)
{
	union inode inode = { .bytes = "" };

	if (describe(&inode, entry, err) < 0 ||
	    (*number ? ext4_check(ext2fs_free_ext_attr(ext4->fs, *number, NULL), err)
		     : ext4_take_inode(ext4, S_ISDIR(inode.small.i_mode), number, err)) < 0 ||
	    ext4_check(store(ext4->fs, *number, &inode), err) < 0)
		return -1;
	if (S_ISLNK(inode.small.i_mode) && !inode.small.i_size &&
	    write_long_target(ext4, *number, archive_entry_symlink(entry), err) < 0)
		return -1;
	return attributes_write(ext4->fs, *number, inode.small.i_mode, entry, err);
}

int inode_add_link(struct ext4 *ext4, ext2_ino_t number, struct archive_entry *entry,
		   struct error *err)
{
	union inode inode;

	if (ext4_check(ext2fs_read_inode_full(ext4->fs, number, &inode.small, sizeof(inode)), err) <
	    0)
		return -1;
	if (inode.small.i_links_count++ == EXT2_LINK_MAX)
		return fail(err, "a file can have only %d hard links", EXT2_LINK_MAX);
	if (set_metadata(&inode, entry, err) < 0 ||
	    ext4_check(store(ext4->fs, number, &inode), err) < 0)
		return -1;
	return attributes_write(ext4->fs, number, inode.small.i_mode, entry, err);
}

static errcode_t discard_data(ext2_filsys fs, ext2_ino_t number, struct ext2_inode *inode)
{
	ext2_extent_handle_t extents;
	struct ext2fs_extent extent;
	errcode_t code = ext2fs_extent_open2(fs, number, inode, &extents);

	if (code)
		return code;
	for (int step = EXT2_EXTENT_ROOT; !code && ext2fs_extent_get(extents, step, &extent) == 0;
	     step = EXT2_EXTENT_NEXT)
		if (extent.e_flags & EXT2_EXTENT_FLAGS_LEAF)
			code = io_channel_discard(fs->io, extent.e_pblk, extent.e_len);
	ext2fs_extent_free(extents);
	return code ?: ext2fs_punch(fs, number, inode, NULL, 0, ~0ULL);
}

static errcode_t drop_link(ext2_filsys fs, ext2_ino_t number)
{
	struct ext2_inode inode;
	errcode_t code = ext2fs_read_inode(fs, number, &inode);

	if (code || --inode.i_links_count)
		return code ?: ext2fs_write_inode(fs, number, &inode);
	if (inode.i_flags & EXT4_EXTENTS_FL && inode.i_blocks)
		code = discard_data(fs, number, &inode);
	ext2fs_inode_alloc_stats2(fs, number, -1, S_ISDIR(inode.i_mode));
	code = code ?: ext2fs_free_ext_attr(fs, number, NULL);
	return code ?: store(fs, number, &(union inode){ .bytes = "" });
}

int inode_drop_link(struct ext4 *ext4, ext2_ino_t number, struct error *err)
{
	return ext4_check(drop_link(ext4->fs, number), err);
}

errcode_t inode_read_target(ext2_filsys fs, ext2_ino_t number, char target[PATH_MAX])
{
	struct ext2_inode inode;
	ext2_file_t file;
	errcode_t code = ext2fs_read_inode(fs, number, &inode);

	if (code || inode.i_size >= PATH_MAX)
		return code ?: ENAMETOOLONG;
	memset(target, 0, inode.i_size + 1);
	if (ext2fs_is_fast_symlink(&inode)) {
		memcpy(target, inode.i_block, inode.i_size);
		return 0;
	}
	code = ext2fs_file_open(fs, number, 0, &file);
	if (code)
		return code;
	code = ext2fs_file_read(file, target, inode.i_size, &(unsigned){ 0 });
	ext2fs_file_close(file);
	return code;
}

errcode_t inode_describe(ext2_filsys fs, ext2_ino_t number, struct archive_entry *entry)
{
	union inode inode = { .bytes = "" };
	const struct ext2_inode_large *large = &inode.large;
	static char target[PATH_MAX];
	errcode_t code = ext2fs_read_inode_full(fs, number, &inode.small, sizeof(inode));

	if (!code && S_ISLNK(large->i_mode))
		code = inode_read_target(fs, number, target);
	if (code)
		return code;
	uint32_t extra = large->i_extra_isize >= EXTRA_BYTES ? large->i_mtime_extra : 0;
	/* The older encoding, with a byte for each number, equals the low bits of the newer. */
	uint32_t device = large->i_block[0] ?: large->i_block[1];
	archive_entry_set_mode(entry, large->i_mode);
	archive_entry_set_nlink(entry, large->i_links_count);
	archive_entry_set_uid(entry, inode_uid(*large) & UINT32_MAX);
	archive_entry_set_gid(entry, inode_gid(*large) & UINT32_MAX);
	archive_entry_set_size(entry, (la_int64_t)EXT2_I_SIZE(large));
	archive_entry_set_mtime(entry, (int32_t)large->i_mtime + ((int64_t)(extra & 3) << 32),
				extra >> 2);
	archive_entry_set_rdevmajor(entry, device >> 8 & MAX_MAJOR);
	archive_entry_set_rdevminor(entry, (device & 0xff) | (device >> 20) << 8);
	archive_entry_copy_symlink(entry, S_ISLNK(large->i_mode) ? target : NULL);
	return attributes_read(fs, number, entry);
}
