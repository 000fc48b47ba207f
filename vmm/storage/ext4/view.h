/* A disk as its guest would find it: an image, the layers over that, and a journal's blocks. */
#pragma once

#include "layer.h"

#define VIEW_MAX_LAYERS (LAYER_MAX_FROZEN + 1)

struct view {
	int image;
	uint64_t size;
	unsigned layer_count;
	struct layer layers[VIEW_MAX_LAYERS]; /* the lowest first */

	/* A layer that is only in memory, and holds no data: each block is a copy of another. */
	size_t copy_count, copy_bytes;
	struct view_copy {
		uint64_t to, from;   /* in the order of `to`, which none shares */
		uint32_t first_word; /* in place of the copy's own, unless it is 0 */
	} * copies;
};

/* Puts a layer on top of a view that has its image and its size. Its file may be shorter. */
int view_add_layer(struct view *view, int fd, struct error *err);

/* Returns 0, or -1 with errno. */
int view_read(const struct view *view, uint64_t offset, void *data, size_t size);

/* Whether the range is known to be zeros without being read. */
bool view_is_hole(const struct view *view, uint64_t offset, uint64_t size);
