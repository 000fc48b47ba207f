/* Writes the data of an empty inode, from front to back. Blocks of zeros become holes. */
#pragma once

#include "ext4.h"

#define CONTENTS_MAX_BYTES (EXT4_BLOCK_BYTES * UINT32_MAX)

/* Only one can be in use at a time, since they share a buffer. */
struct contents {
	struct ext4 *ext4;
	ext2_ino_t number;
	struct ext2_inode inode; /* the caller may change the rest of it before contents_end() */
	ext2_extent_handle_t extents;
	struct ext2fs_extent last; /* not yet added to `extents` */
	uint64_t start, end;	   /* the part of the file that is in the buffer */
};

/* If any of these fails, the file system must be thrown away. */
int contents_begin(struct contents *contents, struct ext4 *ext4, ext2_ino_t number,
		   struct error *err);
int contents_add(struct contents *contents, uint64_t offset, const void *data, size_t size,
		 struct error *err);
int contents_end(struct contents *contents, uint64_t size, struct error *err);
