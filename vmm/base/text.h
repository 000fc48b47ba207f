/* Strings in fixed buffers. Results are always terminated, and cut short if they must be. */
#pragma once

#include "util.h"

/* Adds to the string in BUFFER. False if it did not all fit. */
PRINTF_LIKE(3) bool text_append(char *buffer, size_t capacity, const char *format, ...);

/*
 * Adds bytes from anywhere as one line that is safe to show. Printable ASCII and UTF-8 pass;
 * control characters, direction overrides and malformed sequences become \xNN.
 */
void text_append_escaped(char *buffer, size_t capacity, const void *bytes, size_t size);

/* What follows PREFIX in TEXT, or NULL if TEXT does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* TEXT without SUFFIX, if it ends with that. */
bool text_cut_suffix(char *text, const char *suffix);

/* Digits and nothing else, worth at most MAX. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);
