/*
 * A circular queue of bytes for one direction of a TCP connection. Unlike a ring (ring.h), it is
 * allocated on demand, and keeps what is stored past its end even when it becomes empty.
 */
#pragma once

#include <sys/uio.h>

#include "util.h"

#define TCP_BUFFER_BYTES (256 * KIB)

struct tcp_buffer {
	uint8_t *memory;
	size_t start, size;
};

static inline size_t tcp_buffer_room(const struct tcp_buffer *buffer)
{
	return TCP_BUFFER_BYTES - buffer->size;
}

/* Returns the queued bytes from OFFSET on, as far as they are contiguous. */
struct iovec tcp_buffer_peek(const struct tcp_buffer *buffer, size_t offset);

/* Returns contiguous room after the queued bytes. The caller adds what it puts there to `size`. */
struct iovec tcp_buffer_reserve(struct tcp_buffer *buffer);

/* Stores bytes GAP bytes after the queued ones, and leaves `size` as it is. They must fit. */
void tcp_buffer_store(struct tcp_buffer *buffer, size_t gap, const uint8_t *data, size_t size);

/* Forgets the oldest bytes. */
void tcp_buffer_drop(struct tcp_buffer *buffer, size_t size);

void tcp_buffer_free(struct tcp_buffer *buffer);
