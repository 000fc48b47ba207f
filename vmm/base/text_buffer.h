/*
 * Builds strings in fixed buffers, and escapes untrusted bytes. A result is always terminated, and
 * is cut short if it does not fit.
 */
#pragma once

#include <stdarg.h>

#include "util.h"

#define TEXT_MESSAGE_BYTES (2 * KIB)
#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TEXT_KEEP_ALL NULL

/* Adds to the string in BUFFER. Returns false if it did not all fit. */
PRINTF_LIKE(3) bool text_append(char *buffer, size_t capacity, const char *format, ...);

/*
 * Returns the size of the UTF-8 sequence at BYTES, or 0 if it is malformed. *CODE may be a
 * surrogate, or above U+10FFFF.
 */
size_t text_read_utf8(const uint8_t *bytes, size_t available, uint32_t *code);

/*
 * Copies untrusted bytes to BUFFER as a string of valid UTF-8, and returns how many of them fitted.
 * Each byte of a malformed sequence, and a NUL, becomes \xNN. So do control characters and
 * direction overrides, unless they are in KEPT, or KEPT is TEXT_KEEP_ALL. All escaping goes through
 * here.
 */
size_t text_escape(char *buffer, size_t capacity, const void *bytes, size_t size, const char *kept);

/* Returns the size of the character at BYTES if text_escape() would not change it, or else 0. */
size_t text_measure_character(const void *bytes, size_t available, const char *kept);

/* Adds escaped bytes to the string in BUFFER, as one line that is safe to show. */
void text_append_escaped(char *buffer, size_t capacity, const void *bytes, size_t size);

/* Writes any number of escaped bytes to a stream. */
void text_write_escaped(FILE *out, const void *bytes, size_t size, const char *kept);

/* Formats a message, and adds it as text_append_escaped() does. */
__attribute__((format(printf, 3, 0))) void
text_append_safely(char *buffer, size_t capacity, const char *format, va_list arguments);
