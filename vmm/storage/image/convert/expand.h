/* Decompresses a blob, as its first bytes say: gzip, xz, zstd, bzip2 or nothing. */
#pragma once

#include <archive.h>
#include <zlib.h>

#include "blob.h"

struct expander {
	struct blob *blob;
	size_t unread; /* input that was read to detect the format, and is not yet consumed */
	bool is_gzip, is_within_member, is_empty;
	z_stream gzip;
	struct archive *other;
	struct error failure; /* the error of a read that libarchive asked for */
	uint8_t input[256 * KIB], output[256 * KIB];
};

/* expander_close() must follow, even on failure. */
int expander_open(struct expander *expander, struct blob *blob, struct error *err);

/*
 * Points *DATA at the next bytes, which are valid until the next call. Returns their number, or 0
 * at the end.
 */
ssize_t expander_read(struct expander *expander, const void **data, struct error *err);

void expander_close(struct expander *expander);
