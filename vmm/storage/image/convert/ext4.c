#include "ext4.h"

#include <string.h>
#include <unistd.h>

#include "home.h"
#include "vmm.h"

#define GROUP_BLOCKS (8 * EXT4_BLOCK_BYTES)
#define GROUP_BYTES (GROUP_BLOCKS * EXT4_BLOCK_BYTES)
#define GROUP_INODES 8192
#define JOURNAL_BLOCKS 8192
#define LOG_GROUPS_PER_FLEX 6 /* the guest adds this many groups in each step of a resize */
#define FIXED_TIME 946684800
#define FIXED_ID "\x76\x6d\x6d\x2d\x69\x6d\x41\x67\x85\x2d\x66\x6f\x72\x6d\x2d\x31"

/* Reading every group's bitmap would make a large image slower to boot than a small one. */
#define MOUNT_OPTIONS "no_prefetch_block_bitmaps"

int ext4_check(errcode_t code, struct error *err)
{
	return code ? fail_as(err, VMM_ERROR_HOST,
			      "cannot write the image in " HOME_IN_WORDS ": %s",
			      error_message(code))
		    : 0;
}

static uint32_t count_groups(uint64_t limit_bytes)
{
	return (uint32_t)((limit_bytes + limit_bytes / 4) / GROUP_BYTES) +
	       EXT4_MAX_NAMES / GROUP_INODES + 4;
}

uint64_t ext4_largest_bytes(uint64_t limit_bytes)
{
	return count_groups(limit_bytes) * GROUP_BYTES;
}

static void describe(struct ext2_super_block *super)
{
	memcpy(super->s_uuid, FIXED_ID, sizeof(super->s_uuid));
	memcpy(super->s_hash_seed, FIXED_ID, sizeof(super->s_hash_seed));
	memcpy(super->s_mount_opts, MOUNT_OPTIONS, sizeof(MOUNT_OPTIONS));
	super->s_mkfs_time = super->s_lastcheck = FIXED_TIME;
	super->s_def_hash_version = EXT2_HASH_HALF_MD4;
	super->s_flags = EXT2_FLAGS_SIGNED_HASH;
	super->s_checksum_type = EXT2_CRC32C_CHKSUM;
	super->s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL;
	super->s_max_mnt_count = -1;
}

int ext4_create(struct ext4 *ext4, int fd, uint64_t limit_bytes, struct error *err)
{
	uint32_t groups = count_groups(limit_bytes);
	struct ext2_super_block wanted = {
		.s_rev_level = EXT2_DYNAMIC_REV,
		.s_log_block_size = 2,
		.s_inodes_count = groups * GROUP_INODES,
		.s_inode_size = 2 * EXT2_GOOD_OLD_INODE_SIZE,
		.s_desc_size = EXT2_MIN_DESC_SIZE_64BIT,
		.s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX,
		.s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE |
				      EXT2_FEATURE_INCOMPAT_META_BG |
				      EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_64BIT,
		.s_feature_ro_compat =
			EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
			EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
			EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM,
	};

	*ext4 = (struct ext4){ .fd = fd, .next_inode = EXT2_GOOD_OLD_FIRST_INO };
	ext2fs_blocks_count_set(&wanted, groups * GROUP_BLOCKS);
	if (ext4_check(ext2fs_initialize("image", EXT2_FLAG_64BITS, &wanted, channel_prepare(fd),
					 &ext4->fs),
		       err) < 0)
		return -1;
	ext2_filsys fs = ext4->fs;
	fs->now = FIXED_TIME;
	describe(fs->super);
	ext2fs_init_csum_seed(fs);
	if (ext4_check(ext2fs_allocate_tables(fs), err) < 0)
		return -1;
	/*
	 * cut_down() needs every group to start out untouched, but since 1.47.1 libext2fs counts a
	 * copy of the group descriptors as a use.
	 */
	for (dgrp_t group = 0; group < groups; group++)
		ext2fs_bg_flags_set(fs, group, EXT2_BG_INODE_ZEROED | EXT2_BG_BLOCK_UNINIT);
	for (ext2_ino_t reserved = 1; reserved < ext4->next_inode; reserved++)
		ext2fs_inode_alloc_stats2(fs, reserved, +1, reserved == EXT2_ROOT_INO);
	return ext4_check(
		ext2fs_add_journal_inode2(fs, JOURNAL_BLOCKS, 0,
					  EXT2_MKJOURNAL_LAZYINIT | EXT2_MKJOURNAL_NO_MNT_CHECK),
		err);
}

int ext4_take_blocks(struct ext4 *ext4, blk64_t *first, blk_t *count, struct error *err)
{
	ext2_filsys fs = ext4->fs;
	blk64_t end;

	if (ext2fs_find_first_zero_block_bitmap2(fs->block_map, ext4->next_block,
						 ext2fs_blocks_count(fs->super) - 1, first))
		return ext4_check(EXT2_ET_BLOCK_ALLOC_FAIL, err);
	blk64_t last = MIN(*first + *count, align_up(*first + 1, GROUP_BLOCKS)) - 1;
	if (ext2fs_find_first_set_block_bitmap2(fs->block_map, *first, last, &end))
		end = last + 1;
	*count = (blk_t)(end - *first);
	ext2fs_block_alloc_stats_range(fs, *first, *count, +1);
	ext4->next_block = end;
	return 0;
}

int ext4_take_inode(struct ext4 *ext4, bool is_directory, ext2_ino_t *number, struct error *err)
{
	if (ext4->next_inode > ext4->fs->super->s_inodes_count)
		return ext4_check(EXT2_ET_INODE_ALLOC_FAIL, err);
	*number = ext4->next_inode++;
	ext2fs_inode_alloc_stats2(ext4->fs, *number, +1, is_directory);
	return 0;
}

static bool is_untouched(ext2_filsys fs, dgrp_t group)
{
	return ext2fs_bg_flags_test(fs, group, EXT2_BG_BLOCK_UNINIT) &&
	       ext2fs_bg_flags_test(fs, group, EXT2_BG_INODE_UNINIT);
}

static errcode_t cut_down(ext2_filsys fs)
{
	dgrp_t groups = fs->group_desc_count;
	blk64_t free_blocks = 0;

	while (is_untouched(fs, groups - 1))
		groups--;
	memset((char *)fs->group_desc + (size_t)groups * EXT2_MIN_DESC_SIZE_64BIT, 0,
	       (size_t)(fs->group_desc_count - groups) * EXT2_MIN_DESC_SIZE_64BIT);
	ext2fs_bg_flags_clear(fs, groups - 1, EXT2_BG_BLOCK_UNINIT);
	fs->group_desc_count = groups;
	fs->desc_blocks = ext2fs_div_ceil(groups, EXT4_BLOCK_BYTES / EXT2_MIN_DESC_SIZE_64BIT);
	fs->super->s_free_inodes_count = 0;
	for (dgrp_t group = 0; group < groups; group++) {
		free_blocks += ext2fs_bg_free_blocks_count(fs, group);
		fs->super->s_free_inodes_count += ext2fs_bg_free_inodes_count(fs, group);
	}
	ext2fs_free_blocks_count_set(fs->super, free_blocks);

	blk64_t blocks = groups * GROUP_BLOCKS;
	ext2_ino_t inodes = groups * GROUP_INODES;
	ext2fs_blocks_count_set(fs->super, blocks);
	fs->super->s_inodes_count = inodes;
	return ext2fs_resize_block_bitmap2(blocks - 1, blocks - 1, fs->block_map)
		       ?: ext2fs_resize_inode_bitmap2(inodes, inodes, fs->inode_map);
}

int ext4_finish(struct ext4 *ext4, struct error *err)
{
	ext2_filsys fs = ext4->fs;

	if (ext4_check(cut_down(fs), err) < 0)
		return -1;
	off_t size = (off_t)(fs->group_desc_count * GROUP_BYTES);
	/* flex_bg only permits a layout, so it can be set after the file system is cut down. */
	ext2fs_set_feature_flex_bg(fs->super);
	fs->super->s_log_groups_per_flex = LOG_GROUPS_PER_FLEX;
	ext2fs_mark_super_dirty(fs);
	if (ext4_check(ext2fs_set_gdt_csum(fs) ?: ext2fs_close_free(&ext4->fs), err) < 0)
		return -1;
	return ext4_check(ftruncate(ext4->fd, size) < 0 ? errno : 0, err);
}
