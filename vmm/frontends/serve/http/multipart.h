/*
 * Reads multipart/form-data (RFC 7578) as it comes, in constant memory. The parsers of CivetWeb and
 * libmicrohttpd work only on a connection of their own server, and http.h says why we use neither.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "error.h"

/* Like read(). */
typedef ssize_t multipart_source_fn(void *context, void *data, size_t capacity, struct error *err);

struct multipart {
	multipart_source_fn *source;
	void *context;
	char delimiter[80];
	size_t start, end;
	char buffer[64 * KIB];
};

/* TYPE is the body's Content-Type. Bad input is VMM_ERROR_INVALID. */
int multipart_open(struct multipart *form, const char *type, multipart_source_fn *source,
		   void *context, struct error *err);

/* Goes on to the next part that has a file's name. Returns 1, 0 at the end, or -1. */
int multipart_next(struct multipart *form, char name[PATH_MAX], struct error *err);

/* Gets more of that part, valid until the next call. Returns the size, 0 at its end, or -1. */
ssize_t multipart_read(struct multipart *form, const char **data, struct error *err);
