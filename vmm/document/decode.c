#include "decode.h"

#include <iconv.h>
#include <string.h>

#include "text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

/* The first character is a byte-order mark or ASCII, and either shows the encoding. */
static const char *find_wide_encoding(const uint8_t *bytes, size_t size)
{
	if (size >= 4 && !bytes[0] && !bytes[1])
		return "UTF-32BE";
	if (size >= 4 && !bytes[2] && !bytes[3] && (!bytes[1] || bytes[1] == 0xfe))
		return "UTF-32LE";
	if (size >= 2 && (!bytes[0] || (bytes[0] == 0xfe && bytes[1] == 0xff)))
		return "UTF-16BE";
	if (size >= 2 && (!bytes[1] || (bytes[0] == 0xff && bytes[1] == 0xfe)))
		return "UTF-16LE";
	return NULL;
}

static char *convert(const char *encoding, char *bytes, size_t size)
{
	size_t room = 3 * size;
	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return NULL;
	char *text = calloc(1, room + 1), *end = text;
	bool is_whole = text && iconv(converter, &bytes, &size, &end, &room) != (size_t)-1;
	iconv_close(converter);
	while (end > text && (!end[-1] || end[-1] == DOS_END_OF_FILE))
		*--end = '\0';
	if (is_whole && text + strlen(text) == end)
		return text;
	free(text);
	return NULL;
}

char *decode_file(const char *path, size_t max_bytes, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	return decode_stream(file, path, max_bytes, err);
}

char *decode_stream(FILE *file, const char *path, size_t max_bytes, struct error *err)
{
	AUTO_FREE char *bytes = file ? malloc(max_bytes + 1) : NULL;
	size_t size = bytes ? fread(bytes, 1, max_bytes + 1, file) : 0;

	if (!bytes || ferror(file)) {
		error_set(err, errno, "cannot read %s", path);
		return NULL;
	}
	if (size > max_bytes) {
		error_set(err, 0, "%s is too large; the limit is %zu bytes", path, max_bytes);
		return NULL;
	}
	const char *wide = find_wide_encoding((const uint8_t *)bytes, size);
	char *text = convert(wide ?: "UTF-8", bytes, size);
	if (!text && !wide)
		text = convert("WINDOWS-1252", bytes, size);
	if (!text)
		error_set(err, 0, "%s is not a text file", path);
	/* Some programs add a mark to a file that has one. */
	for (const char *rest; text && (rest = text_after(text, UTF8_MARK));)
		memmove(text, rest, strlen(rest) + 1);
	return text;
}
