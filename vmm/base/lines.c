#include "lines.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "pages.h"

#define READ_BYTES (64 * KIB)

int lines_open(struct lines *lines, int fd, size_t max_bytes, struct error *err)
{
	*lines = (struct lines){ fd, pages_reserve(max_bytes + 1, err), .capacity = max_bytes };
	return lines->buffer ? 0 : -1;
}

void lines_close(struct lines *lines)
{
	if (lines->buffer)
		munmap(lines->buffer, lines->capacity + 1);
}

static ssize_t read_more(struct lines *lines)
{
	ssize_t size;

	lines->end -= lines->start;
	if (lines->start)
		memmove(lines->buffer, lines->buffer + lines->start, lines->end);
	lines->start = 0;
	while ((size = read(lines->fd, lines->buffer + lines->end,
			    MIN(READ_BYTES, lines->capacity - lines->end))) < 0 &&
	       (errno == EINTR || errno == EAGAIN))
		poll(&(struct pollfd){ .fd = lines->fd, .events = POLLIN }, 1, -1);
	lines->end += (size_t)MAX(size, 0);
	return size;
}

int lines_next(struct lines *lines, struct line *line, struct error *err)
{
	char *newline = memchr(lines->buffer + lines->start, '\n', lines->end - lines->start);

	for (ssize_t size; !newline && (size = read_more(lines));) {
		if (size < 0)
			return fail_errno(err, "cannot be read");
		newline = memchr(lines->buffer + lines->end - size, '\n', (size_t)size);
	}
	char *text = lines->buffer + lines->start, *end = newline ?: lines->buffer + lines->end;
	*line = (struct line){ text, (size_t)(end - text), newline, end == text + lines->capacity };
	*end = '\0';
	lines->start += line->size + line->is_whole;
	return line->size || line->is_whole;
}
