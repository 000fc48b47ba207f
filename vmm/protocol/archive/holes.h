/* Reads a file from its start, and steps over its holes. */
#pragma once

#include <sys/stat.h>

#include "util.h"

struct sparse_reader {
	int fd;
	uint64_t offset;
	uint64_t data_end; /* where the next hole starts; UINT64_MAX if none is to be looked for */
};

/* How many bytes of a file take no room on its disk. */
static inline uint64_t holes_in(const struct stat *file)
{
	return (uint64_t)MAX(file->st_size - file->st_blocks * S_BLKSIZE, 0);
}

/* Unless SKIPS_HOLES is set, they are read as zeros. */
static inline struct sparse_reader sparse_open(int fd, bool skips_holes)
{
	return (struct sparse_reader){ fd, .data_end = skips_holes ? 0 : UINT64_MAX };
}

/* As read(). *HOLE gets the size of the hole that came before those bytes, or before the end. */
ssize_t sparse_read(struct sparse_reader *reader, void *data, size_t capacity, uint64_t *hole);
