/* Decompresses a blob, as its first bytes say: gzip, xz, zstd, bzip2 or nothing. */
#pragma once

#include <archive.h>
#include <zlib.h>

#include "blob.h"

struct expander {
	struct blob *blob;
	size_t unread; /* of the first input, which was read to be looked at */
	bool is_gzip, is_within_member, is_empty;
	z_stream gzip;
	struct archive *other;
	struct error failure; /* of a read that libarchive asked for */
	uint8_t input[256 * KIB], output[256 * KIB];
};

/* expander_close() must follow, even on failure. */
int expander_open(struct expander *expander, struct blob *blob, struct error *err);

/* Lends the next bytes, and returns how many: 0 at the end. */
ssize_t expander_read(struct expander *expander, const void **data, struct error *err);

void expander_close(struct expander *expander);
