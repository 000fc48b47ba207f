#include "buffer.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define MIN_CAPACITY 512

static void *or_exit(void *memory)
{
	if (!memory)
		_exit(EXIT_FAILURE);
	return memory;
}

void *allocate(size_t size)
{
	return or_exit(calloc(1, size));
}

void *allocate_uncleared(size_t size)
{
	return or_exit(malloc(size));
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->memory ||
	    size > buffer->capacity - (size_t)(buffer->data - buffer->memory) - buffer->size) {
		size_t capacity = MAX(2 * buffer->size + size, MIN_CAPACITY);
		char *memory = allocate_uncleared(capacity);

		if (buffer->size)
			memcpy(memory, buffer->data, buffer->size);
		free(buffer->memory);
		*buffer = (struct buffer){ memory, memory, capacity, buffer->size };
	}
	return buffer->data + buffer->size;
}

void buffer_push(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	buffer_push(buffer, or_exit(size < 0 ? NULL : text), (size_t)size);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
	buffer->size -= size;
	if (buffer->size)
		buffer->data += size;
	else
		buffer_free(buffer);
}

void buffer_move(struct buffer *to, struct buffer *from)
{
	if (to->size) {
		buffer_push(to, from->data, from->size);
	} else {
		struct buffer empty = *to;

		*to = *from;
		*from = empty;
	}
	buffer_free(from);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->memory);
	*buffer = (struct buffer){ 0 };
}
