#include "contents.h"

#include <string.h>

static uint8_t buffer[MIB];

int contents_begin(struct contents *contents, struct ext4 *ext4, ext2_ino_t number,
		   struct error *err)
{
	*contents = (struct contents){ .ext4 = ext4, .number = number };
	return ext4_check(ext2fs_read_inode(ext4->fs, number, &contents->inode)
				  ?: ext2fs_extent_open2(ext4->fs, number, &contents->inode,
							 &contents->extents),
			  err);
}

static int insert_last(struct contents *contents, struct error *err)
{
	if (!contents->last.e_len)
		return 0;
	return ext4_check(
		ext2fs_extent_insert(contents->extents, EXT2_EXTENT_INSERT_AFTER, &contents->last)
			?: ext2fs_extent_fix_parents(contents->extents),
		err);
}

static int map(struct contents *contents, blk64_t logical, blk64_t physical, blk_t count,
	       struct error *err)
{
	struct ext2fs_extent *last = &contents->last;

	ext2fs_iblk_add_blocks(contents->ext4->fs, &contents->inode, count);
	if (last->e_len && last->e_lblk + last->e_len == logical &&
	    last->e_pblk + last->e_len == physical && last->e_len + count <= EXT_INIT_MAX_LEN) {
		last->e_len += count;
		return 0;
	}
	if (insert_last(contents, err) < 0)
		return -1;
	*last = (struct ext2fs_extent){ .e_lblk = logical, .e_pblk = physical, .e_len = count };
	return 0;
}

static bool holds_zeros(size_t block)
{
	const uint8_t *bytes = buffer + block * EXT4_BLOCK_BYTES;

	return !bytes[0] && memcmp(bytes, bytes + 1, EXT4_BLOCK_BYTES - 1) == 0;
}

static int flush(struct contents *contents, struct error *err)
{
	size_t size = contents->end - contents->start;
	size_t blocks = align_up(size, EXT4_BLOCK_BYTES) / EXT4_BLOCK_BYTES;

	memset(buffer + size, 0, blocks * EXT4_BLOCK_BYTES - size);
	for (size_t at = 0; at < blocks;) {
		blk_t count = 0;
		blk64_t first;

		while (at + count < blocks && !holds_zeros(at + count))
			count++;
		if (count &&
		    (ext4_take_blocks(contents->ext4, &first, &count, err) < 0 ||
		     ext4_check(io_channel_write_blk64(contents->ext4->fs->io, first, (int)count,
						       buffer + at * EXT4_BLOCK_BYTES),
				err) < 0 ||
		     map(contents, contents->start / EXT4_BLOCK_BYTES + at, first, count, err) < 0))
			return -1;
		at += count ?: 1;
	}
	return 0;
}

int contents_add(struct contents *contents, uint64_t offset, const void *data, size_t size,
		 struct error *err)
{
	if (offset < contents->end || !range_fits(offset, size, CONTENTS_MAX_BYTES))
		return fail(err, "its parts overlap, or are out of order");
	while (size) {
		if (offset >= contents->start + sizeof(buffer) ||
		    offset > align_up(contents->end, EXT4_BLOCK_BYTES)) {
			if (flush(contents, err) < 0)
				return -1;
			contents->start = contents->end = align_down(offset, EXT4_BLOCK_BYTES);
		}
		size_t at = offset - contents->start, part = MIN(size, sizeof(buffer) - at);

		memset(buffer + (contents->end - contents->start), 0, offset - contents->end);
		memcpy(buffer + at, data, part);
		data = (const char *)data + part;
		size -= part;
		contents->end = offset += part;
	}
	return 0;
}

int contents_end(struct contents *contents, uint64_t size, struct error *err)
{
	ext2_filsys fs = contents->ext4->fs;

	if (contents->end > size)
		return fail(err, "it has more data than its size says");
	if (flush(contents, err) < 0 || insert_last(contents, err) < 0)
		return -1;
	ext2fs_extent_free(contents->extents);
	return ext4_check(ext2fs_inode_size_set(fs, &contents->inode, (ext2_off64_t)size)
				  ?: ext2fs_write_inode(fs, contents->number, &contents->inode),
			  err);
}
