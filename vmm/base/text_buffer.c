#include "text_buffer.h"

#include <string.h>

bool text_append(char *buffer, size_t capacity, const char *format, ...)
{
	size_t used = strlen(buffer);
	va_list arguments;

	va_start(arguments, format);
	int size = vsnprintf(buffer + used, capacity - used, format, arguments);
	va_end(arguments);
	return size >= 0 && (size_t)size < capacity - used;
}

static bool is_printable(uint32_t code)
{
	/* The control characters, and those that break a line or change its direction. */
	static const struct {
		uint32_t first, last;
	} unsafe[] = {
		{ 0x00, 0x1f },	    { 0x7f, 0x9f },	{ 0x061c, 0x061c },
		{ 0x200e, 0x200f }, { 0x2028, 0x202e }, { 0x2066, 0x2069 },
	};

	FOR_EACH (range, unsafe)
		if (code >= range->first && code <= range->last)
			return false;
	return true;
}

size_t text_read_utf8(const uint8_t *bytes, size_t available, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	size_t size = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
	if (size < 2 || size > 4 || size > available)
		return 0;
	*code &= 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	return *code >= smallest[size] ? size : 0;
}

size_t text_measure_character(const void *bytes, size_t available, const char *kept)
{
	uint32_t code;
	size_t size = text_read_utf8(bytes, available, &code);
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;

	if (!code || is_surrogate || code > 0x10ffff)
		return 0;
	return kept == TEXT_KEEP_ALL || is_printable(code) || (size == 1 && strchr(kept, (int)code))
		       ? size
		       : 0;
}

size_t text_escape(char *buffer, size_t capacity, const void *bytes, size_t size, const char *kept)
{
	const uint8_t *start = bytes;
	char *out = buffer;
	size_t at = 0;

	while (at < size && out + sizeof("\\xNN") <= buffer + capacity) {
		size_t passed = text_measure_character(start + at, size - at, kept);

		if (passed)
			out = mempcpy(out, start + at, passed);
		else
			out += snprintf(out, sizeof("\\xNN"), "\\x%02x", start[at]);
		at += passed ?: 1;
	}
	*out = '\0';
	return at;
}

void text_append_escaped(char *buffer, size_t capacity, const void *bytes, size_t size)
{
	size_t used = strlen(buffer);

	text_escape(buffer + used, capacity - used, bytes, size, "");
}

void text_write_escaped(FILE *out, const void *bytes, size_t size, const char *kept)
{
	char part[4 * KIB];

	for (size_t at = 0; at < size; fputs(part, out))
		at += text_escape(part, sizeof(part), (const char *)bytes + at, size - at, kept);
}

void text_append_safely(char *buffer, size_t capacity, const char *format, va_list arguments)
{
	char raw[TEXT_MESSAGE_BYTES];

	vsnprintf(raw, sizeof(raw), format, arguments);
	text_append_escaped(buffer, capacity, raw, strlen(raw));
}
