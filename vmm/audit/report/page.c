/*
 * The page is page.html, with its style and scripts, and then a block of data for each input.
 * Nothing is parsed here. A block is percent-encoded down to printable ASCII and newlines, with no
 * "<", so HTML can neither find markup in it nor change a byte of it. script/data.js reads it back.
 */
#include "page.h"

#include <string.h>

#include "fd.h"

#define CHUNK_BYTES (16 * KIB)
#define BLOCK_START(name) "<script type=\"text/plain\" data-block=\"" name "\">"
#define BLOCK_END "</script>\n"

extern const char page_opening[] __attribute__((visibility("hidden")));
__asm__(".pushsection .rodata\n"
	"page_opening: .incbin \"" OPENING_FILE "\"\n"
	".byte 0\n"
	".popsection");

static int put(int output, const char *text, size_t size, struct error *err)
{
	return fd_write_all(output, text, size) < 0 ? fail_errno(err, "cannot write the report")
						    : 0;
}

static int put_markup(int output, const char *markup, struct error *err)
{
	return put(output, markup, strlen(markup), err);
}

static bool is_inert(uint8_t byte)
{
	return byte == '\n' || (byte >= ' ' && byte <= '~' && byte != '<' && byte != '%');
}

static int put_data(int output, const char *data, size_t size, struct error *err)
{
	static const char digits[] = "0123456789abcdef";
	char encoded[CHUNK_BYTES];
	size_t used = 0;

	for (size_t i = 0; i < size; i++) {
		uint8_t byte = (uint8_t)data[i];

		if (sizeof(encoded) - used < strlen("%00")) {
			if (put(output, encoded, used, err) < 0)
				return -1;
			used = 0;
		}
		if (is_inert(byte)) {
			encoded[used++] = data[i];
		} else {
			encoded[used++] = '%';
			encoded[used++] = digits[byte / 16];
			encoded[used++] = digits[byte % 16];
		}
	}
	return put(output, encoded, used, err);
}

static int put_file(int output, const char *what, int file, struct error *err)
{
	char chunk[4 * CHUNK_BYTES];

	for (uint64_t offset = 0;; offset += sizeof(chunk)) {
		ssize_t size = fd_read_at(file, chunk, sizeof(chunk), offset);

		if (size < 0)
			return fail_errno(err, "cannot read the %s", what);
		if (put_data(output, chunk, (size_t)size, err) < 0)
			return -1;
		if ((size_t)size < sizeof(chunk))
			return 0;
	}
}

int page_write(int output, const char *facts, int log, int diff, struct error *err)
{
	if (put_markup(output, page_opening, err) < 0 ||
	    put_markup(output, BLOCK_START("facts"), err) < 0 ||
	    put_data(output, facts, strlen(facts), err) < 0 ||
	    put_markup(output, BLOCK_END BLOCK_START("log"), err) < 0 ||
	    put_file(output, "log", log, err) < 0)
		return -1;
	if (diff >= 0 && (put_markup(output, BLOCK_END BLOCK_START("diff"), err) < 0 ||
			  put_file(output, "diff", diff, err) < 0))
		return -1;
	return put_markup(output, BLOCK_END "<data hidden id=\"end\"></data>\n</body>\n</html>\n",
			  err);
}
