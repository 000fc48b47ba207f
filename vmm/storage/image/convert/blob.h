/* A file that is read from front to back: a descriptor, or a file in an unpacked archive. */
#pragma once

#include "channel.h"
#include "digest.h"

struct blob {
	int fd;
	ext2_file_t file;
	uint64_t size; /* the bytes read so far */
	bool is_hashed;
	struct hash hash;
};

#define BLOB_NONE ((struct blob){ .fd = -1 })
#define AUTO_CLOSE_BLOB __attribute__((cleanup(blob_close)))

/* Fills DATA, unless the end comes first. */
ssize_t blob_read(struct blob *blob, void *data, size_t size, struct error *err);

void blob_close(struct blob *blob);
