/* Reads a file or a pipe line by line. Memory use depends only on the longest line. */
#pragma once

#include "error.h"

struct lines {
	int fd;
	char *buffer;
	size_t capacity, start, end;
};

/* A line is valid until the next one is read. */
struct line {
	const char *text; /* with a NUL in place of its newline */
	size_t size;
	bool is_whole;	  /* it ended with a newline */
	bool is_too_long; /* it is over the limit, so this is only a part of it */
};

#define AUTO_CLOSE_LINES __attribute__((cleanup(lines_close)))

/* FD stays the caller's. lines_close() must follow, even on failure. */
int lines_open(struct lines *lines, int fd, size_t max_bytes, struct error *err);
void lines_close(struct lines *lines);

/* Returns 1 with a line, 0 at the end, or -1 with an error such as "cannot be read: ...". */
int lines_next(struct lines *lines, struct line *line, struct error *err);
