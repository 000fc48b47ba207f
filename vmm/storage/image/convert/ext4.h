/*
 * A new ext4 file system, filled from front to back.
 *
 * The size of a compressed stream's contents is not known until its end. So the file system starts
 * out as large as the limit, in a sparse file, and at the end is cut down to the groups that were
 * used. That is safe because, with meta_bg and without flex_bg, no group holds another's metadata.
 *
 * Nothing in it depends on the time or on chance: the same input gives the same bytes.
 */
#pragma once

#include "channel.h"

#define EXT4_BLOCK_BYTES UINT64_C(4096)
#define EXT4_MAX_NAMES 2000000

struct ext4 {
	int fd;
	ext2_filsys fs;
	blk64_t next_block;
	ext2_ino_t next_inode;
};

/* FD is an empty file, and LIMIT_BYTES the most that will be put in. */
int ext4_create(struct ext4 *ext4, int fd, uint64_t limit_bytes, struct error *err);

/* The largest size that the file may have before it is cut down. */
uint64_t ext4_largest_bytes(uint64_t limit_bytes);

/* Allocates up to *COUNT adjacent blocks, and sets *COUNT to how many it got. */
int ext4_take_blocks(struct ext4 *ext4, blk64_t *first, blk_t *count, struct error *err);

int ext4_take_inode(struct ext4 *ext4, bool is_directory, ext2_ino_t *number, struct error *err);

/* The directories must have been written. */
int ext4_finish(struct ext4 *ext4, struct error *err);

/* Turns a CODE from libext2fs into an error. Returns 0 if CODE is 0, and otherwise -1. */
int ext4_check(errcode_t code, struct error *err);
