/* Copies, checksums and hashes data in whole blocks of 4 KiB. */
#pragma once

#include "chunks.h"
#include "layer.h"

/* Takes up to a MiB at a time. DATA is NULL for zeros. */
struct sink {
	int (*put)(struct sink *sink, uint64_t offset, const void *data, size_t size,
		   struct error *err);
};

/* Gives SINK up to a MiB of a layer's file, ignoring its map. Blocks of zeros go as NULL. */
int blocks_copy(const struct layer *layer, uint64_t offset, size_t size, struct sink *sink,
		struct error *err);

/* These three cover only the blocks that are not all zeros, so holes make no difference. */
int blocks_checksum(int fd, uint64_t *checksum, struct error *err);

/*
 * Gives the same checksum for a layer of SIZE bytes that has data only where its map says. It does
 * not read the rest, even where holes cannot be found, as on NFS before 4.2.
 */
int blocks_checksum_mapped(const struct layer *layer, uint64_t size, uint64_t *checksum,
			   struct error *err);

#define BLOCKS_DIGEST_BYTES 65
int blocks_digest(int fd, char digest[BLOCKS_DIGEST_BYTES], struct error *err);

/* A sink that writes chunks of one KIND, which is CHUNK_MEMORY or CHUNK_DISK. */
struct chunk_sink {
	struct sink sink;
	struct chunks *chunks;
	enum chunk_kind kind;
	const char *title; /* What errors call the stream. */
};

struct chunk_sink chunk_sink_make(struct chunks *chunks, enum chunk_kind kind, const char *title);
