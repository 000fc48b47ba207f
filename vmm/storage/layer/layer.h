/*
 * A copy-on-write layer: one sparse file that holds the 4 KiB blocks written over a parent.
 *
 *   0            the header, one block
 *   4096         the map: bit N is set if block N is here and not in the parent
 *   data_offset  the blocks, each at its own place
 *
 * A block reaches the storage before its bit does, so after a crash each block is the parent's or
 * one that was written whole. disk.c keeps that order.
 *
 * Layers form a chain. Each layer of a chain names the image at the bottom as its parent, and all
 * but the top one are frozen. A guest's saved memory is a chain over zeros, for which the parent's
 * descriptor is -1.
 */
#pragma once

#include "error.h"

#define LAYER_BLOCK UINT64_C(4096)
#define LAYER_MAGIC "vmmlayer"
#define LAYER_VERSION 1
#define LAYER_MAX_GROWTH (2048 * GIB) /* the map is large enough for a disk of this size */
#define LAYER_MAX_FROZEN 8
#define LAYER_MAX_RUNS 8192 /* in a chain of memory, where each run costs a mapping */

/* Little-endian. Whoever opens the parent checks that it still holds the same bytes. */
struct layer_header {
	char magic[8];
	uint32_t version;
	uint32_t block_bytes;
	uint64_t parent_bytes;
	uint64_t parent_modified_ns;
};

struct layer {
	int fd;
	uint64_t data_offset;
	uint64_t map_blocks;
	uint8_t *map;
	uint8_t *unsaved; /* a bit for each block of the map that differs from the file's */
	uint8_t *changed; /* if not NULL, a bit for each block written since the bit was cleared */
};

static inline size_t layer_map_bytes(const struct layer *layer)
{
	return layer->map_blocks * LAYER_BLOCK;
}

/* Makes the empty file FD a layer over PARENT, for a disk of the same size. */
int layer_create(int fd, int parent, struct error *err);

/* Whether PARENT has the size and the modification time that HEADER records. */
bool layer_matches_parent(const struct layer_header *header, int parent);

/* Checks that FD is a complete layer over PARENT, and extends it for a disk of SIZE bytes. */
int layer_grow(int fd, int parent, uint64_t size, struct error *err);

int layer_open(struct layer *layer, int fd, int parent, uint64_t size, struct error *err);

/* Allocates an empty map, for a disk of SIZE bytes. */
int layer_reserve(struct layer *layer, uint64_t size, struct error *err);

/* Frees the map. The descriptor stays open. */
void layer_close(struct layer *layer);

/*
 * Checks the file of a layer whose map is already allocated, and reads the map. The file may be
 * shorter than the disk.
 */
int layer_load(struct layer *layer, int parent, struct error *err);

static inline bool layer_has(const struct layer *layer, uint64_t offset)
{
	return bit_test(layer->map, offset / LAYER_BLOCK);
}

/* Returns how many of the SIZE bytes from OFFSET are in the same file as the first. */
uint64_t layer_run(const struct layer *layer, uint64_t offset, uint64_t size);

/* Records that every block which the range touches is now in the layer. */
void layer_mark(struct layer *layer, uint64_t offset, uint64_t size);
