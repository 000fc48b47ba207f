/*
 * The framing of a checkpoint, an exported snapshot and a migration: 8 bytes of magic, the format
 * in 8 more, and then chunks. docs/formats.md has the rest. Every call blocks.
 */
#pragma once

#include "error.h"

#define CHUNKS_MAGIC "vmmsaved"
#define CHUNKS_FORMAT 1
#define CHUNKS_DATA_BYTES MIB /* the most in one chunk of memory, disk or log */
#define CHUNKS_MAX_MANIFEST_BYTES (8 * MIB)
#define CHUNKS_MAX_TASKS_BYTES GIB /* of the saved task state */

/* These numbers are stored. */
enum chunk_kind {
	CHUNK_MANIFEST,
	CHUNK_MACHINE,
	CHUNK_TASKS,
	CHUNK_MEMORY,
	CHUNK_MEMORY_ZEROS, /* This kind has a size, but no bytes. */
	CHUNK_DISK,
	CHUNK_DISK_ZEROS, /* So has this one. */
	CHUNK_END,
	/* Only in a migration. */
	CHUNK_LOG,
	CHUNK_PROCEED,
	CHUNK_WARNING,
	CHUNK_ERROR,
};

/*
 * Little-endian. The checksum covers the other members and the data, and is seeded with the
 * previous chunk's.
 */
struct chunk {
	uint32_t kind, size;
	uint64_t offset, checksum;
};

/* One direction of a stream. All but the first two members start as zero. */
struct chunks {
	int fd;
	/* How long a peer may be silent or not read. With 0 there is no limit. */
	uint64_t timeout_ms;
	bool has_begun;
	struct chunk last;
	char *data; /* The last chunk's data with a NUL after it. The caller may take it. */
};

#define AUTO_FREE_CHUNKS __attribute__((cleanup(chunks_free)))

int chunks_write(struct chunks *chunks, enum chunk_kind kind, uint64_t offset, const void *data,
		 size_t size, struct error *err);

/* Returns the kind. An error is the end of a sentence, such as "is truncated". */
int chunks_read(struct chunks *chunks, struct error *err);

/* Reads bytes that have no framing, with the same timeout and errors. */
int chunks_read_raw(const struct chunks *chunks, void *data, size_t size, struct error *err);

/* The descriptor stays open. */
void chunks_free(struct chunks *chunks);

/* XXH64. */
uint64_t chunks_checksum(const void *data, size_t size, uint64_t seed);
