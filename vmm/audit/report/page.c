/*
 * The page is page.html, with its style and scripts, and then a block of data for each input.
 * Nothing is parsed here. A block is percent-encoded down to printable ASCII and newlines, with no
 * "<", so HTML can neither find markup in it nor change a byte of it. script/data.js reads it back.
 */
#include "page.h"

#include <string.h>

#include "fd.h"

#define BLOCK_START(name) "<script type=\"text/plain\" data-block=\"" name "\">"
#define BLOCK_END "</script>\n"

extern const char page_opening[] __attribute__((visibility("hidden")));
__asm__(".pushsection .rodata\n"
	"page_opening: .incbin \"" OPENING_FILE "\"\n"
	".byte 0\n"
	".popsection");

static void put_data(FILE *out, const char *data, size_t size)
{
	for (const char *next = data; next < data + size; next++)
		if (*next == '\n' || (*next >= ' ' && *next <= '~' && *next != '<' && *next != '%'))
			putc_unlocked(*next, out);
		else
			fprintf(out, "%%%02x", (uint8_t)*next);
}

static int put_file(FILE *out, const char *what, int file, struct error *err)
{
	char chunk[64 * KIB];
	ssize_t size = 0;

	fprintf(out, BLOCK_END BLOCK_START("%s"), what);
	for (uint64_t at = 0;
	     !ferror(out) && (size = fd_read_at(file, chunk, sizeof(chunk), at)) > 0;
	     at += (uint64_t)size)
		put_data(out, chunk, (size_t)size);
	return size < 0 ? fail_errno(err, "cannot read the %s", what) : 0;
}

int page_write(int output, const char *facts, int log, int diff, struct error *err)
{
	AUTO_FCLOSE FILE *out = fd_open_stream(output);

	if (!out)
		return fail(err, "out of memory");
	fprintf(out, "%s" BLOCK_START("facts"), page_opening);
	put_data(out, facts, strlen(facts));
	if (put_file(out, "log", log, err) < 0 ||
	    (diff >= 0 && put_file(out, "diff", diff, err) < 0))
		return -1;
	/* The page takes this mark to mean that it is whole. */
	if (!ferror(out))
		fputs(BLOCK_END "<data hidden id=\"end\"></data>\n</body>\n</html>\n", out);
	return fflush(out) != 0 || ferror(out) ? fail_errno(err, "cannot write the report") : 0;
}
