/* A scatter-gather list that is addressed as one buffer. Every access is cut to its size. */
#pragma once

#include <sys/uio.h>

#include "util.h"

struct scatter {
	const struct iovec *pieces;
	unsigned count;
	size_t size; /* of all the pieces together */
};

/* Each returns how many bytes it moved. */
size_t scatter_read(const struct scatter *from, size_t offset, void *to, size_t size);
size_t scatter_write(const struct scatter *to, size_t offset, const void *from, size_t size);
size_t scatter_zero(const struct scatter *to, size_t offset, size_t size);

/*
 * Describes a range of WHOLE in SLICE, which must be able to hold as many pieces as WHOLE has.
 * Returns the number of pieces.
 */
unsigned scatter_slice(const struct scatter *whole, size_t offset, size_t size,
		       struct iovec *slice);
