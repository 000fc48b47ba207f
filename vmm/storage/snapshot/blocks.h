/* Data in whole blocks of 4 KiB, on its way from one file or stream to another. */
#pragma once

#include "chunks.h"
#include "layer.h"

/* Takes up to a MiB at a time. DATA is NULL for zeros. */
struct sink {
	int (*put)(struct sink *sink, uint64_t offset, const void *data, size_t size,
		   struct error *err);
};

/* Passes on up to a MiB of a layer's file, whatever its map says, with blocks of zeros as such. */
int blocks_copy(const struct layer *layer, uint64_t offset, size_t size, struct sink *sink,
		struct error *err);

/* Each of these is of the blocks that are not all zeros, so holes make no difference. */
int blocks_checksum(int fd, uint64_t *checksum, struct error *err);

/*
 * The same for the layer of a backing of SIZE bytes, if it has no data but where its map says. It
 * does not read the rest, even where holes cannot be found, as on NFS before 4.2.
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
