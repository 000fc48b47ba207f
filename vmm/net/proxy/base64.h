/* Base64 (RFC 4648), both of a whole text and of a text that is embedded in a longer one. */
#pragma once

#include "buffer.h"

#define BASE64_GROUP_BYTES 3 /* which become four letters */

void base64_encode(struct buffer *out, const char *data, size_t size);

/*
 * Adds the letters that depend on nothing but DATA, where it starts SHIFT bytes into a group. The
 * letter before them has some bits of DATA too, unless SHIFT is 0, and so may the one after.
 */
void base64_encode_within(struct buffer *out, const char *data, size_t size, size_t shift);
