/* Replaces placeholders in requests by the values of secrets. A set has a BIT() for each secret. */
#pragma once

#include "buffer.h"

/* Each is "NAME=VALUE", and must last until the next call. It also loads them into mask.h. */
void secrets_load(const char *const *secrets);

/* Adds a header's value to OUT, with the secrets of SET injected. Returns those that it used. */
uint64_t secrets_inject(uint64_t set, const char *value, struct buffer *out);

/*
 * Returns the secrets of SET whose placeholders are in DATA. With IN_BASE64, encoded ones count
 * too.
 */
uint64_t secrets_find_placeholders(uint64_t set, const char *data, size_t size, bool in_base64);

/* Adds to SET the entries that have the same variable, but for other hosts. */
uint64_t secrets_with_same_variable(uint64_t set);
