/* Not by iconv(), whose modules a static program cannot load safely. */
#include "decode.h"

#include <string.h>

#include "text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

#define HIGH_SURROGATE 0xd800U
#define LOW_SURROGATE 0xdc00U
#define SURROGATE_BITS 10
#define LAST_CODE 0x10ffffU

struct encoding {
	size_t unit_bytes;
	bool is_big_endian, is_windows;
};

/* The first character is a byte-order mark or ASCII, and either shows the encoding. */
static struct encoding find_encoding(const uint8_t *bytes, size_t size)
{
	if (size >= 4 && !bytes[0] && !bytes[1])
		return (struct encoding){ 4, .is_big_endian = true };
	if (size >= 4 && !bytes[2] && !bytes[3] && (!bytes[1] || bytes[1] == 0xfe))
		return (struct encoding){ .unit_bytes = 4 };
	if (size >= 2 && (!bytes[0] || (bytes[0] == 0xfe && bytes[1] == 0xff)))
		return (struct encoding){ 2, .is_big_endian = true };
	if (size >= 2 && (!bytes[1] || (bytes[0] == 0xff && bytes[1] == 0xfe)))
		return (struct encoding){ .unit_bytes = 2 };
	return (struct encoding){ .unit_bytes = 1 };
}

static uint32_t read_unit(struct encoding encoding, const uint8_t *bytes)
{
	uint32_t unit = 0;

	for (size_t i = 0; i < encoding.unit_bytes; i++)
		unit = unit << 8 | bytes[encoding.is_big_endian ? i : encoding.unit_bytes - 1 - i];
	return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
	return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

/* The size of the character at BYTES, or 0 if it is malformed. */
static size_t read_character(struct encoding encoding, const uint8_t *bytes, size_t available,
			     uint32_t *code)
{
	/* Where Windows-1252 differs from Latin-1, from 0x80 on. */
	static const uint16_t windows[] = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ";

	if (encoding.is_windows) {
		*code = *bytes >= 0x80 && *bytes < 0xa0 ? windows[*bytes - 0x80] : *bytes;
		return *code || !*bytes;
	}
	if (encoding.unit_bytes == 1)
		return text_read_utf8(bytes, available, code);
	if (available < encoding.unit_bytes)
		return 0;
	*code = read_unit(encoding, bytes);
	if (encoding.unit_bytes != 2 || !is_surrogate(*code, HIGH_SURROGATE) || available < 4)
		return encoding.unit_bytes;
	uint32_t low = read_unit(encoding, bytes + 2);
	*code = 0x10000 + ((*code - HIGH_SURROGATE) << SURROGATE_BITS) + low - LOW_SURROGATE;
	return is_surrogate(low, LOW_SURROGATE) ? 4 : 0;
}

static char *write_utf8(char *out, uint32_t code)
{
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
}

static char *convert(struct encoding encoding, const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = calloc(1, 3 * size + 1);
	char *end = text;
	uint32_t code;

	if (!text)
		return NULL;
	for (size_t at = 0, step; at < size; at += step) {
		step = read_character(encoding, bytes + at, size - at, &code);
		if (!step || code > LAST_CODE || is_surrogate(code, HIGH_SURROGATE) ||
		    is_surrogate(code, LOW_SURROGATE))
			return NULL;
		end = write_utf8(end, code);
	}
	while (end > text && (!end[-1] || end[-1] == DOS_END_OF_FILE))
		*--end = '\0';
	return text + strlen(text) == end ? strdup(text) : NULL;
}

char *decode_file(const char *path, size_t max_bytes, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	return decode_stream(file, path, max_bytes, err);
}

char *decode_stream(FILE *file, const char *path, size_t max_bytes, struct error *err)
{
	AUTO_FREE uint8_t *bytes = file ? malloc(max_bytes + 1) : NULL;
	size_t size = bytes ? fread(bytes, 1, max_bytes + 1, file) : 0;

	if (!bytes || ferror(file)) {
		error_set(err, errno, "cannot read %s", path);
		return NULL;
	}
	if (size > max_bytes) {
		error_set(err, 0, "%s is too large; the limit is %zu bytes", path, max_bytes);
		return NULL;
	}
	struct encoding encoding = find_encoding(bytes, size);
	char *text = convert(encoding, bytes, size);
	if (!text && encoding.unit_bytes == 1)
		text = convert((struct encoding){ 1, .is_windows = true }, bytes, size);
	if (!text)
		error_set(err, 0, "%s is not a text file", path);
	/* Some programs add a mark to a file that has one. */
	for (const char *rest; text && (rest = text_after(text, UTF8_MARK));)
		memmove(text, rest, strlen(rest) + 1);
	return text;
}
