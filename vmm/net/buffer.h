/*
 * A queue of bytes that grows as needed, and holds no memory while it is empty. Its users bound its
 * size, so running out of memory means that the jail's limit is reached, and ends the process.
 */
#pragma once

#include "util.h"

#define AUTO_FREE_BUFFER __attribute__((cleanup(buffer_free)))

struct buffer {
	char *memory, *data;
	size_t capacity, size;
};

/* Both return memory, or end the process. The first zeroes it. */
void *allocate(size_t size);
void *allocate_uncleared(size_t size);

/* Makes room for SIZE bytes after the data. The caller adds what it has put there to `size`. */
char *buffer_reserve(struct buffer *buffer, size_t size);

void buffer_push(struct buffer *buffer, const void *data, size_t size);
PRINTF_LIKE(2) void buffer_print(struct buffer *buffer, const char *format, ...);

/* Forgets the oldest bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

/* Moves all of FROM to the end of TO. */
void buffer_move(struct buffer *to, struct buffer *from);

void buffer_free(struct buffer *buffer);
