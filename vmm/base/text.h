/* Strings in fixed buffers. Results are always terminated, and cut short if they must be. */
#pragma once

#include <stdarg.h>

#include "error.h"

#define TEXT_MESSAGE_BYTES (2 * KIB)

/* Adds to the string in BUFFER. False if it did not all fit. */
PRINTF_LIKE(3) bool text_append(char *buffer, size_t capacity, const char *format, ...);

/* The size of the sequence at BYTES, or 0 if it is malformed. CODE may be no character's. */
size_t text_read_utf8(const uint8_t *bytes, size_t available, uint32_t *code);

/*
 * Adds bytes from anywhere as one line that is safe to show. Printable ASCII and UTF-8 pass;
 * control characters, direction overrides and malformed sequences become \xNN.
 */
void text_append_escaped(char *buffer, size_t capacity, const void *bytes, size_t size);

/* Likewise to a stream, and of any length. The characters in KEPT pass too. */
void text_write_escaped(FILE *out, const void *bytes, size_t size, const char *kept);

/* Formats a message, and adds it in that way. */
__attribute__((format(printf, 3, 0))) void
text_append_safely(char *buffer, size_t capacity, const char *format, va_list arguments);

/* What follows PREFIX in TEXT, or NULL if TEXT does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* TEXT without SUFFIX, if it ends with that. */
bool text_cut_suffix(char *text, const char *suffix);

/* Digits and nothing else, worth at most MAX. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* Adds to a list that started as NULL, and that only this function has made longer. */
int text_list_append(const char *const **list, const char *item, struct error *err);

/* A new list, to be freed, of the items of two that may be NULL. NULL if there is no memory. */
const char **text_list_join(const char *const *first, const char *const *second);
