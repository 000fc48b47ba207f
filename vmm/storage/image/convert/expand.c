/* zlib does gzip, because libarchive would not check its CRC. */
#include "expand.h"

#include <string.h>

#include "text.h"

#define TAR_MAGIC "ustar"
#define TAR_MAGIC_OFFSET 257
#define GZIP_WINDOW (MAX_WBITS + 16)

static const struct {
	const char *magic;
	int (*support)(struct archive *archive);
	uint8_t ignored_bits; /* bits of the first byte that may have any value */
} others[] = {
	{ "\xfd\x37\x7a\x58\x5a", archive_read_support_filter_xz, 0 },
	{ "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd, 0 },
	{ "\x50\x2a\x4d\x18", archive_read_support_filter_zstd, 0xf }, /* a skippable frame */
	{ "BZh", archive_read_support_filter_bzip2, 0 },
};

static ssize_t take_input(struct expander *expander, struct error *err)
{
	size_t unread = expander->unread;

	expander->unread = 0;
	return unread ? (ssize_t)unread
		      : blob_read(expander->blob, expander->input, sizeof(expander->input), err);
}

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	struct expander *expander = context;

	(void)archive;
	*data = expander->input;
	return take_input(expander, &expander->failure);
}

static int explain(struct expander *expander, struct error *err)
{
	if (expander->failure.text[0])
		return fail(err, "%s", expander->failure.text);
	return fail(err, "it is truncated or damaged (%s)",
		    archive_error_string(expander->other) ?: "it cannot be decompressed");
}

int expander_open(struct expander *expander, struct blob *blob, struct error *err)
{
	struct archive_entry *entry;

	memset(expander, 0, offsetof(struct expander, input));
	expander->blob = blob;
	ssize_t size = take_input(expander, err);
	if (size <= 0)
		return (int)size;
	expander->unread = (size_t)size;
	/*
	 * An uncompressed archive starts with a file's name, which could look like any magic
	 * number, so tar's own is checked first.
	 */
	if ((size_t)size > TAR_MAGIC_OFFSET + sizeof(TAR_MAGIC) &&
	    text_after((char *)expander->input + TAR_MAGIC_OFFSET, TAR_MAGIC))
		return 0;
	expander->is_gzip = size > 2 && memcmp(expander->input, "\x1f\x8b", 2) == 0;
	if (expander->is_gzip && inflateInit2(&expander->gzip, GZIP_WINDOW) != Z_OK)
		return fail(err, "out of memory");
	FOR_EACH (other, others) {
		if (expander->unread < strlen(other->magic) ||
		    (expander->input[0] & ~other->ignored_bits) != (uint8_t)other->magic[0] ||
		    memcmp(expander->input + 1, other->magic + 1, strlen(other->magic) - 1) != 0)
			continue;
		expander->other = archive_read_new();
		if (!expander->other)
			return fail(err, "out of memory");
		if (other->support(expander->other) != ARCHIVE_OK ||
		    archive_read_support_format_raw(expander->other) != ARCHIVE_OK ||
		    archive_read_support_format_empty(expander->other) != ARCHIVE_OK ||
		    archive_read_open(expander->other, expander, NULL, feed, NULL) != ARCHIVE_OK)
			return explain(expander, err);
		int result = archive_read_next_header(expander->other, &entry);
		expander->is_empty = result == ARCHIVE_EOF;
		if (result != ARCHIVE_OK && !expander->is_empty)
			return explain(expander, err);
		break;
	}
	return 0;
}

/* A file may have several members, and zeros after them. */
static ssize_t read_gzip(struct expander *expander, struct error *err)
{
	z_stream *gzip = &expander->gzip;

	gzip->next_out = expander->output;
	gzip->avail_out = sizeof(expander->output);
	while (gzip->avail_out == sizeof(expander->output)) {
		if (!gzip->avail_in) {
			ssize_t size = take_input(expander, err);

			if (size < 0 || (!size && !expander->is_within_member))
				return size;
			gzip->next_in = expander->input;
			gzip->avail_in = (uInt)size;
		}
		if (!expander->is_within_member && !*gzip->next_in) {
			gzip->next_in++;
			gzip->avail_in--;
			continue;
		}
		int result = inflate(gzip, Z_NO_FLUSH);
		expander->is_within_member = result != Z_STREAM_END;
		if (result == Z_STREAM_END)
			inflateReset(gzip);
		else if (result == Z_BUF_ERROR)
			return fail(err, "it is truncated");
		else if (result != Z_OK)
			return fail(err, "it is damaged (gzip: %s)", gzip->msg ?: "out of memory");
	}
	return gzip->next_out - expander->output;
}

ssize_t expander_read(struct expander *expander, const void **data, struct error *err)
{
	size_t size = 0;

	*data = expander->is_gzip ? expander->output : expander->input;
	if (expander->is_gzip)
		return read_gzip(expander, err);
	if (expander->is_empty)
		return 0;
	if (!expander->other)
		return take_input(expander, err);
	int result = archive_read_data_block(expander->other, data, &size, &(la_int64_t){ 0 });
	return result == ARCHIVE_EOF  ? 0
	       : result == ARCHIVE_OK ? (ssize_t)size
				      : explain(expander, err);
}

void expander_close(struct expander *expander)
{
	inflateEnd(&expander->gzip);
	archive_read_free(expander->other);
}
