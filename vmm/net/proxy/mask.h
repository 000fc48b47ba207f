/*
 * Covers the values of secrets with stars, plain or in base64, on their way to the guest.
 *
 * A guest may have the host send back what it chooses, in parts and with pauses, and watch what
 * comes when. So a stream is held back by a rule that looks at no secret: none has a control
 * character, and all up to the last one can go. Nor does the search take longer for a near miss.
 */
#pragma once

#include "buffer.h"

/* More than any value takes up, also in base64. */
#define MASK_REACH_BYTES (12 * KIB)

struct mask_stream {
	struct buffer held;
	size_t released; /* at its start, and kept since a value may begin in them */
};

/* A set of secrets has the BIT() of each one's INDEX. An empty value is never found. */
void mask_load(size_t index, const char *value);

/* Adds a text that is complete to OUT, with those of SET masked. */
void mask_copy(uint64_t set, const char *data, size_t size, struct buffer *out);

/* Takes more of a stream, and adds what can go to OUT. It holds back less than twice the reach. */
void mask_push(struct mask_stream *stream, uint64_t set, const char *data, size_t size,
	       struct buffer *out);

/* The stream has come to its proper end, so the rest can go. */
void mask_flush(struct mask_stream *stream, uint64_t set, struct buffer *out);

/* The rest is lost. */
void mask_discard(struct mask_stream *stream);
