/* Reads a small file that a person has written. It may be a pipe. */
#pragma once

#include "error.h"

/*
 * Returns the file's bytes and a NUL, to be freed, or NULL. PATH is for errors. If FILE is NULL,
 * errno says why it could not be opened.
 */
char *text_file_read_bytes(FILE *file, const char *path, size_t max_bytes, size_t *size,
			   struct error *err);

/*
 * Returns the file as a string with no byte-order mark, to be freed, or NULL. A file that is not
 * UTF-8, or that has a NUL, is refused with the line.
 */
char *text_file_read(const char *path, size_t max_bytes, struct error *err);
