#include "tcp_buffer.h"

#include <assert.h>
#include <string.h>

#include "buffer.h"

static struct iovec slice(const struct tcp_buffer *buffer, size_t offset, size_t size)
{
	size_t at = (buffer->start + offset) % TCP_BUFFER_BYTES;

	return (struct iovec){ buffer->memory + at, MIN(size, TCP_BUFFER_BYTES - at) };
}

struct iovec tcp_buffer_peek(const struct tcp_buffer *buffer, size_t offset)
{
	return offset < buffer->size ? slice(buffer, offset, buffer->size - offset)
				     : (struct iovec){ 0 };
}

struct iovec tcp_buffer_reserve(struct tcp_buffer *buffer)
{
	buffer->memory = buffer->memory ?: allocate_uncleared(TCP_BUFFER_BYTES);
	return slice(buffer, buffer->size, tcp_buffer_room(buffer));
}

void tcp_buffer_store(struct tcp_buffer *buffer, size_t gap, const uint8_t *data, size_t size)
{
	assert(range_fits(gap, size, tcp_buffer_room(buffer)));
	tcp_buffer_reserve(buffer);
	struct iovec first = slice(buffer, buffer->size + gap, size);
	memcpy(first.iov_base, data, first.iov_len);
	memcpy(buffer->memory, data + first.iov_len, size - first.iov_len);
}

void tcp_buffer_drop(struct tcp_buffer *buffer, size_t size)
{
	assert(size <= buffer->size);
	buffer->start = (buffer->start + size) % TCP_BUFFER_BYTES;
	buffer->size -= size;
}

void tcp_buffer_free(struct tcp_buffer *buffer)
{
	free(buffer->memory);
	*buffer = (struct tcp_buffer){ 0 };
}
