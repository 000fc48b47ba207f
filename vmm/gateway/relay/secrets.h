/* Secrets go into requests, and come out of responses. A set of them has a BIT() for each. */
#pragma once

#include "buffer.h"

/* Each is "NAME=VALUE", and must last until the next call. */
void secrets_learn(const char *const *secrets);

/* Adds bytes in base64. */
void secrets_encode(struct buffer *out, const char *data, size_t size);

/* Adds a header's value, with those of SET in place of their placeholders. Returns which. */
uint64_t secrets_put_in(uint64_t set, const char *value, struct buffer *out);

/* Covers each with stars, wherever it stands plain or in base64. */
void secrets_mask(uint64_t set, char *data, size_t size);

/*
 * How many of the last bytes must wait, in case they begin a secret. The exact count would let a
 * guest test guesses by what it gets when, so the wide one does not depend on any secret's text.
 */
size_t secrets_count_wide_tail(uint64_t set, const char *data, size_t size);
size_t secrets_count_exact_tail(uint64_t set, const char *data, size_t size);
