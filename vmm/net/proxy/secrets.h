/* Secrets go into requests in place of their placeholders. A set of them has a BIT() for each. */
#pragma once

#include "buffer.h"

/* Each is "NAME=VALUE", and must last until the next call. mask.h learns them too. */
void secrets_load(const char *const *secrets);

/* Adds a header's value, with those of SET in place of their placeholders. Returns which. */
uint64_t secrets_inject(uint64_t set, const char *value, struct buffer *out);

/* Those of SET whose placeholders are in DATA, or with IN_BASE64 are there in either way. */
uint64_t secrets_find_placeholders(uint64_t set, const char *data, size_t size, bool in_base64);

/* SET, and the secrets that are the same variables for other hosts. */
uint64_t secrets_with_same_variable(uint64_t set);
