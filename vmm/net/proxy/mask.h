/*
 * Masks the values of secrets with stars, in plain text or base64, on their way to the guest.
 *
 * A guest may make a server echo what it chooses, in parts and with pauses, and watch what arrives
 * when. So the rule for holding back a stream does not depend on any secret: no value has a control
 * character, so everything up to the last one can be released. The search does not take longer for
 * a near miss, either.
 */
#pragma once

#include "buffer.h"

/* More than the size of any value, even in base64. */
#define MASK_REACH_BYTES (12 * KIB)

struct mask_stream {
	struct buffer held;
	/*
	 * So many held bytes have been released already, and are kept since a value may begin in
	 * them.
	 */
	size_t released;
};

/* A set of secrets has the BIT() of each one's INDEX. An empty value is never found. */
void mask_load(size_t index, const char *value);

/* Adds a complete text to OUT, with the secrets of SET masked. */
void mask_copy(uint64_t set, const char *data, size_t size, struct buffer *out);

/*
 * Takes more of a stream, and adds what can be released to OUT. It holds back less than twice
 * MASK_REACH_BYTES.
 */
void mask_push(struct mask_stream *stream, uint64_t set, const char *data, size_t size,
	       struct buffer *out);

/* The stream has ended properly, so the rest is released. */
void mask_flush(struct mask_stream *stream, uint64_t set, struct buffer *out);

/* Drops what is held. */
void mask_discard(struct mask_stream *stream);
