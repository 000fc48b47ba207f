/*
 * What a server in a guest answers, which may be anything. The client gets only a head that has
 * been written anew from this, and a body in our own framing, so no guest can add a second answer.
 */
#pragma once

#include <sys/types.h>

#include "error.h"

#define ANSWER_MAX_HEAD_BYTES (32 * KIB)
#define ANSWER_NO_LENGTH UINT64_MAX

/* Like read(). */
typedef ssize_t answer_source_fn(void *context, void *data, size_t capacity, struct error *err);

/* Zero it, and set its source. */
struct answer {
	answer_source_fn *source;
	void *context;

	int status;
	uint64_t length;
	char headers[ANSWER_MAX_HEAD_BYTES]; /* whole lines, but for those of the connection */

	bool is_chunked, is_in_chunks;
	uint64_t left; /* of the body, or of its chunk */
	size_t start, end;
	char buffer[64 * KIB];
};

/* Whether a header is about one connection or its framing, and so is never passed on. */
bool answer_is_hop_header(const char *name);

/* Passes over interim answers, but for 101. Bad input is VMM_ERROR_GUEST. */
int answer_read_head(struct answer *answer, struct error *err);

/* More of the body, which lasts until the next call: how much, 0 at its end, or -1. */
ssize_t answer_read(struct answer *answer, const char **data, struct error *err);
