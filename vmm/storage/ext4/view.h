/*
 * A disk as its guest would read it: an image, the layers over that, and the blocks that replaying
 * the ext4 journal would write.
 */
#pragma once

#include "layer.h"

#define VIEW_MAX_LAYERS (LAYER_MAX_FROZEN + 1)

struct view {
	int image;
	uint64_t size;
	unsigned layer_count;
	struct layer layers[VIEW_MAX_LAYERS]; /* the lowest first */

	/*
	 * The journal's blocks, as a layer that is only in memory and holds no data: each block is
	 * a copy of another block of the disk.
	 */
	size_t copy_count, copy_bytes;
	struct view_copy {
		uint64_t to, from;   /* sorted by `to`, which is unique */
		uint32_t first_word; /* replaces the block's first word, unless it is 0 */
	} * copies;
};

/*
 * Puts a layer on top of a view whose image and size are set. The layer's file may be shorter than
 * the view.
 */
int view_add_layer(struct view *view, int fd, struct error *err);

/* Returns 0, or -1 with errno. */
int view_read(const struct view *view, uint64_t offset, void *data, size_t size);

/* Whether the range is known to be zeros without being read. */
bool view_is_hole(const struct view *view, uint64_t offset, uint64_t size);
