#include "terminal_filter.h"

#include <string.h>

#include "text.h"

#define ESC 0x1b

/* Each list has the bytes that identify the functions of its kind. */
static const char safe_controls[] = "\a\b\t\n\v\f\r\x0e\x0f";
static const char safe_escapes[] = "78DEHMc=>";
static const char control_strings[] = "]P_^Xk"; /* OSC, DCS, APC, PM, SOS, and screen's title */
static const char drawing[] = "@ABCDEFGHIJKLMPSTXZ`abdefgmrsu";
static const char interactive[] = "chlmnpqu"; /* Queries, and modes such as the mouse's. */

enum verdict {
	INCOMPLETE,
	PASS,
	DROP,
	MALFORMED,
	CONTROL_STRING
};

static bool is_among(uint8_t byte, const char *list)
{
	return byte && strchr(list, byte);
}

static enum verdict judge_character(const uint8_t *bytes, size_t size)
{
	uint32_t code;

	if (!text_read_utf8(bytes, size, &code))
		return bytes[0] >= 0xc0 && size < 4 ? INCOMPLETE : MALFORMED;
	if (code < 0x20)
		return is_among(bytes[0], safe_controls) ? PASS : DROP;
	return code >= 0x7f && code <= 0x9f ? DROP : PASS;
}

/* PARAMETERS are the SIZE bytes after the introducer. The FINAL byte follows them. */
static bool is_safe_control_sequence(const struct terminal_filter *filter,
				     const uint8_t *parameters, size_t size, uint8_t final)
{
	/* Wrapping, the cursor, the second screen, and synchronized updates. */
	static const char *const drawing_modes[] = { "?7",    "?12",   "?25",	"?47",
						     "?1047", "?1048", "?1049", "?2026" };

	if (strspn((const char *)parameters, "0123456789:;") == size && is_among(final, drawing))
		return true;
	if (filter->has_keyboard)
		return is_among(final, interactive);
	FOR_EACH (mode, drawing_modes)
		if (size == strlen(*mode) && !memcmp(parameters, *mode, size))
			return final == 'h' || final == 'l';
	return false;
}

static enum verdict judge_escape(const struct terminal_filter *filter)
{
	const uint8_t *bytes = filter->pending;
	size_t size = filter->pending_size;
	uint8_t last = bytes[size - 1];

	if (size == sizeof(filter->pending))
		return DROP;
	if (size > 1 && bytes[1] == '[') {
		if (size == 2 || last < 0x40)
			return INCOMPLETE;
		return is_safe_control_sequence(filter, bytes + 2, size - 3, last) ? PASS : DROP;
	}
	if (last < 0x30)
		return INCOMPLETE;
	if (size > 2) /* Only the choice of a character set is safe. */
		return size == 3 && is_among(bytes[1], "()") ? PASS : DROP;
	if (is_among(last, control_strings))
		return CONTROL_STRING;
	return is_among(last, safe_escapes) ? PASS : DROP;
}

/* Writes or drops the pending bytes, and returns the new end of the output. */
static uint8_t *apply_verdict(struct terminal_filter *filter, enum verdict verdict, uint8_t *out)
{
	size_t size = filter->pending_size;

	if (verdict == INCOMPLETE)
		return out;
	filter->pending_size = 0;
	filter->in_control_string = verdict == CONTROL_STRING;
	if (verdict == MALFORMED)
		memset(out, '?', size);
	else if (verdict == PASS)
		memcpy(out, filter->pending, size);
	return verdict == MALFORMED || verdict == PASS ? out + size : out;
}

static uint8_t *filter_byte(struct terminal_filter *filter, uint8_t byte, uint8_t *out)
{
	/*
	 * A newline also ends a control string, so that a stray introducer cannot hide all later
	 * output.
	 */
	if (filter->in_control_string) {
		filter->in_control_string = !is_among(byte, "\a\n\x18\x1a\x1b");
		if (byte != '\n' && byte != ESC)
			return out;
	}
	if (filter->pending_size && filter->pending[0] == ESC && (byte < 0x20 || byte > 0x7e))
		out = apply_verdict(filter, DROP, out);
	else if (filter->pending_size && filter->pending[0] != ESC && (byte & 0xc0) != 0x80)
		out = apply_verdict(filter, MALFORMED, out);
	filter->pending[filter->pending_size++] = byte;
	if (filter->pending[0] == ESC)
		return apply_verdict(filter, judge_escape(filter), out);
	return apply_verdict(filter, judge_character(filter->pending, filter->pending_size), out);
}

size_t terminal_filter_apply(struct terminal_filter *filter, const uint8_t *in, size_t size,
			     uint8_t *out)
{
	uint8_t *end = out;

	for (size_t i = 0; i < size; i++)
		end = filter_byte(filter, in[i], end);
	return (size_t)(end - out);
}
