/* A queue of bytes in a circular buffer that the user supplies. Not thread-safe. */
#pragma once

#include <sys/uio.h>

#include "util.h"

struct ring {
	uint8_t *data;
	size_t capacity;
	size_t start; /* where the oldest byte is */
	size_t used;
};

static inline size_t ring_free_bytes(const struct ring *ring)
{
	return ring->capacity - ring->used;
}

/*
 * Describes the SIZE bytes that start SKIP bytes after the oldest, which may be in the free space.
 * Returns the number of pieces, 1 or 2.
 */
unsigned ring_span(const struct ring *ring, size_t skip, size_t size, struct iovec span[2]);

/* The caller has checked that the bytes fit. */
void ring_push(struct ring *ring, const void *data, size_t size);

/* Drops the oldest bytes. An empty ring starts over, so light use touches few pages. */
void ring_drop(struct ring *ring, size_t size);
