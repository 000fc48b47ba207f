/* Marks the blocks that belong to the file system itself as owned. */
#include "file.h"

static void claim(const struct side *side, blk64_t first, uint64_t count)
{
	blocks_claim(side, first * side->fs->blocksize, count * side->fs->blocksize);
}

static void claim_group(const struct side *side, dgrp_t group)
{
	ext2_filsys fs = side->fs;
	blk64_t super, old_table, new_table;

	ext2fs_super_and_bgd_loc2(fs, group, &super, &old_table, &new_table, NULL);
	claim(side, super, super || !group);
	claim(side, new_table, new_table != 0);
	if (old_table)
		claim(side, old_table,
		      ext2fs_has_feature_meta_bg(fs->super)
			      ? fs->super->s_first_meta_bg
			      : fs->desc_blocks + fs->super->s_reserved_gdt_blocks);
	claim(side, ext2fs_block_bitmap_loc(fs, group), 1);
	claim(side, ext2fs_inode_bitmap_loc(fs, group), 1);
	claim(side, ext2fs_inode_table_loc(fs, group), fs->inode_blocks_per_group);
}

void metadata_claim(struct side *side)
{
	const struct ext2_super_block *super = side->fs->super;
	const ext2_ino_t hidden[] = { super->s_journal_inum, super->s_usr_quota_inum,
				      super->s_grp_quota_inum, super->s_prj_quota_inum,
				      super->s_orphan_file_inum };
	struct ext2_inode inode;

	for (dgrp_t group = 0; group < side->fs->group_desc_count; group++)
		claim_group(side, group);
	if (ext2fs_read_inode(side->fs, EXT2_RESIZE_INO, &inode) == 0)
		claim(side, inode.i_block[EXT2_DIND_BLOCK], 1);
	FOR_EACH (number, hidden) {
		AUTO_CLOSE_FILE struct file file;

		file_open(&file, side, *number);
	}
}
