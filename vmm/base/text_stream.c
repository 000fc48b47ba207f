#include "text_stream.h"

#include <string.h>

#include "util.h"

struct stream {
	char **text;
	size_t *size, capacity;
};

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
	struct stream *stream = cookie;
	size_t needed = *stream->size + size + 1;

	if (needed > stream->capacity) {
		char *larger = realloc(*stream->text, 2 * needed);

		if (!larger)
			return 0;
		*stream->text = larger;
		stream->capacity = 2 * needed;
	}
	*(char *)mempcpy(*stream->text + *stream->size, bytes, size) = '\0';
	*stream->size += size;
	return (ssize_t)size;
}

/* This supports only ftell(). */
static int tell(void *cookie, off64_t *offset, int whence)
{
	const struct stream *stream = cookie;

	if (*offset || whence == SEEK_SET)
		return -1;
	*offset = (off64_t)*stream->size;
	return 0;
}

static int end(void *cookie)
{
	free(cookie);
	return 0;
}

FILE *text_stream_open(char **text, size_t *size)
{
	const cookie_io_functions_t functions = { .write = append, .seek = tell, .close = end };
	struct stream *stream = malloc(sizeof(*stream));

	*text = strdup("");
	*size = 0;
	FILE *file = stream && *text ? fopencookie(stream, "w", functions) : NULL;
	if (!file) {
		free(stream);
		return NULL;
	}
	*stream = (struct stream){ text, size, .capacity = 1 };
	setbuf(file, NULL);
	return file;
}
