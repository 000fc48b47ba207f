#pragma once

#include "error.h"

/*
 * Reads a text file as UTF-8 with no byte-order mark, whether it was saved as that, as UTF-16 or
 * UTF-32, or as Windows-1252. It may be a pipe. Returns a string to be freed, or NULL.
 */
char *decode_file(const char *path, size_t max_bytes, struct error *err);

/* Likewise. If FILE is NULL, errno says why PATH could not be opened. */
char *decode_stream(FILE *file, const char *path, size_t max_bytes, struct error *err);
