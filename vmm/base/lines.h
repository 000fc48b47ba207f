/* A file or a pipe line by line, in memory that only its longest line can grow. */
#pragma once

#include "error.h"

struct lines {
	int fd;
	char *buffer;
	size_t capacity, start, end;
};

/* It lasts until the next is read. */
struct line {
	const char *text; /* with a NUL in place of its newline */
	size_t size;
	bool is_whole;	  /* it had a newline */
	bool is_too_long; /* so this is only a part */
};

#define AUTO_CLOSE_LINES __attribute__((cleanup(lines_close)))

/* FD stays the caller's. lines_close() must follow, even on failure. */
int lines_open(struct lines *lines, int fd, size_t max_bytes, struct error *err);
void lines_close(struct lines *lines);

/* 1 with a line, 0 at the end, or -1 with an error such as "cannot be read: ...". */
int lines_next(struct lines *lines, struct line *line, struct error *err);
