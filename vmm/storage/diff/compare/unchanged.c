/*
 * Most files are unchanged. This finds the plain cases from the inode table alone, a batch at a
 * time. It skips the checksums, since the guest has not written those bytes. Any other file is
 * compared in full.
 */
#include <string.h>

#include "file.h"

#define BATCH_BYTES (64 * KIB)
#define EXTENTS_IN_INODE 4

/* These features change no file's meaning. A guest that grows its disk may set the second. */
#define IDLE_FEATURES (EXT3_FEATURE_INCOMPAT_RECOVER | EXT2_FEATURE_INCOMPAT_META_BG)

void unchanged_prepare(struct comparer *comparer)
{
	struct ext2_super_block *old = comparer->sides[BEFORE].fs->super;
	struct ext2_super_block *new = comparer->sides[AFTER].fs->super;

	/* With ea_inode, an attribute could change in another inode, which this would miss. */
	if (old->s_log_block_size != new->s_log_block_size ||
	    EXT2_INODE_SIZE(old) != EXT2_INODE_SIZE(new) ||
	    old->s_inodes_per_group != new->s_inodes_per_group ||
	    (old->s_feature_incompat ^ new->s_feature_incompat) & ~(uint32_t)IDLE_FEATURES ||
	    ext2fs_has_feature_ea_inode(new))
		return;
	comparer->scanned = must_have(calloc(1, old->s_inodes_count / 8 + 1));
	comparer->untouched = must_have(calloc(1, old->s_inodes_count / 8 + 1));
}

static bool is_as_it_was(const struct side *side, blk64_t first, uint64_t count)
{
	return range_fits(first, count, ext2fs_blocks_count(side->fs->super)) &&
	       !blocks_are_written(side->blocks, first * side->fs->blocksize,
				   count * side->fs->blocksize);
}

static bool has_same_data(const struct side *side, struct ext2_inode *inode)
{
	const struct ext3_extent_header *header = (const void *)inode->i_block;
	const struct ext3_extent *extent = (const void *)(header + 1);

	if (!ext2fs_inode_has_valid_blocks2(side->fs, inode))
		return true;
	if (!(inode->i_flags & EXT4_EXTENTS_FL) || header->eh_depth ||
	    header->eh_entries > EXTENTS_IN_INODE)
		return false;
	for (unsigned i = 0; i < header->eh_entries; i++, extent++)
		if (!is_as_it_was(side, (blk64_t)extent->ee_start_hi << 32 | extent->ee_start,
				  extent->ee_len))
			return false;
	return true;
}

static bool is_untouched(const struct side *side, struct ext2_inode *inode, uint64_t offset)
{
	blk64_t attributes = ext2fs_file_acl_block(side->fs, inode);

	return !blocks_are_written(side->blocks, offset, EXT2_INODE_SIZE(side->fs->super)) &&
	       inode->i_links_count && !S_ISDIR(inode->i_mode) &&
	       (!attributes || is_as_it_was(side, attributes, 1)) && has_same_data(side, inode);
}

/* INDEX is an inode's number less one. */
static void scan_batch(struct comparer *comparer, uint32_t index)
{
	static _Alignas(struct ext2_inode) char table[BATCH_BYTES];
	const struct side *side = &comparer->sides[AFTER];
	ext2_filsys fs = side->fs;
	uint32_t per_group = fs->super->s_inodes_per_group,
		 inode_bytes = EXT2_INODE_SIZE(fs->super);
	uint32_t group = index / per_group;
	uint64_t first = align_down(index % per_group, BATCH_BYTES / inode_bytes);
	uint64_t count = MIN(per_group - first, BATCH_BYTES / inode_bytes);
	blk64_t place = ext2fs_inode_table_loc(fs, group);
	uint64_t offset = place * fs->blocksize + first * inode_bytes;
	bool is_read = place == ext2fs_inode_table_loc(comparer->sides[BEFORE].fs, group) &&
		       view_read(&side->view, offset, table, count * inode_bytes) == 0;

	first += (uint64_t)group * per_group;
	for (uint64_t i = 0; i < count; i++) {
		bit_set(comparer->scanned, first + i);
		if (is_read &&
		    is_untouched(side, (void *)(table + i * inode_bytes), offset + i * inode_bytes))
			bit_set(comparer->untouched, first + i);
	}
}

bool unchanged_has_inode(struct comparer *comparer, ext2_ino_t number)
{
	uint32_t index = number - 1;

	if (!comparer->scanned || index >= comparer->sides[BEFORE].fs->super->s_inodes_count ||
	    index >= comparer->sides[AFTER].fs->super->s_inodes_count)
		return false;
	if (!bit_test(comparer->scanned, index))
		scan_batch(comparer, index);
	return bit_test(comparer->untouched, index);
}
