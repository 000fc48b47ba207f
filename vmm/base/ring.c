#include "ring.h"

#include <string.h>

unsigned ring_span(const struct ring *ring, size_t skip, size_t size, struct iovec span[2])
{
	size_t start = (ring->start + skip) % ring->capacity;
	size_t first = MIN(size, ring->capacity - start);

	span[0] = (struct iovec){ ring->data + start, first };
	span[1] = (struct iovec){ ring->data, size - first };
	return first < size ? 2 : 1;
}

void ring_push(struct ring *ring, const void *data, size_t size)
{
	struct iovec span[2];

	ring_span(ring, ring->used, size, span);
	memcpy(span[0].iov_base, data, span[0].iov_len);
	memcpy(span[1].iov_base, (const uint8_t *)data + span[0].iov_len, span[1].iov_len);
	ring->used += size;
}

void ring_drop(struct ring *ring, size_t size)
{
	ring->used -= size;
	ring->start = ring->used ? (ring->start + size) % ring->capacity : 0;
}
