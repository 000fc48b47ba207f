#include "tar.h"

#include <string.h>

#include "expand.h"
#include "tar_quirks.h"

struct tar {
	struct root *root;
	const char *digest; /* NULL unless it is a layer */
	struct expander expander;
	struct hash hash;
	struct archive *archive;
	struct error failure; /* the error of a read that libarchive asked for */

	const void *unread; /* what is left of the expander's last bytes */
	size_t unread_size;
	uint64_t position; /* where those bytes are in the decompressed archive */
	uint64_t bulk_end; /* where the last whole block of this entry's data ends */
	bool is_at_header;
	char block[TAR_BLOCK];
};

/* Points *DATA at up to MOST of the next bytes. Returns their number, or 0 at the end. */
static ssize_t take(struct tar *tar, uint64_t most, const void **data)
{
	if (!tar->unread_size) {
		ssize_t size = expander_read(&tar->expander, &tar->unread, &tar->failure);

		if (size <= 0 || root_spend(tar->root, (uint64_t)size, &tar->failure) < 0)
			return size ? -1 : 0;
		tar->unread_size = (size_t)size;
		if (tar->digest)
			hash_add(&tar->hash, tar->unread, tar->unread_size);
	}
	size_t size = MIN(most, tar->unread_size);
	*data = tar->unread;
	tar->unread = (const char *)tar->unread + size;
	tar->unread_size -= size;
	tar->position += size;
	return (ssize_t)size;
}

/*
 * For a layer, libarchive gets all but the bulk of a file's data one block at a time, so that we
 * can fix each header first.
 */
static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	struct tar *tar = context;
	ssize_t size = 0, more;

	(void)archive;
	if (!tar->digest)
		return take(tar, UINT64_MAX, data);
	memset(tar->block, 0, TAR_BLOCK);
	if (tar->position < tar->bulk_end)
		return take(tar, tar->bulk_end - tar->position, data);
	for (; size < TAR_BLOCK && (more = take(tar, (uint64_t)(TAR_BLOCK - size), data));
	     size += more) {
		if (more < 0)
			return -1;
		memcpy(tar->block + size, *data, (size_t)more);
	}
	*data = tar->block;
	if (tar->is_at_header)
		tar_quirks_fix_header(tar->block);
	/* A layer may end with its last file's last byte, but libarchive needs the padding. */
	return tar->is_at_header || !size ? size : TAR_BLOCK;
}

static int explain(const struct tar *tar, struct error *err)
{
	if (tar->failure.text[0])
		return fail(err, "%s", tar->failure.text);
	return fail(err, "it is truncated or damaged (%s)",
		    archive_error_string(tar->archive) ?: "it is not a valid tar archive");
}

/* With no CONTENTS, the data is skipped. */
static int fill(void *context, struct contents *contents, struct error *err)
{
	const struct tar *tar = context;
	const void *data;
	la_int64_t offset;
	size_t size;
	int result;

	while ((result = archive_read_data_block(tar->archive, &data, &size, &offset)) ==
	       ARCHIVE_OK) {
		/* The padding that feed() adds must not be mistaken for a file's data. */
		if ((uint64_t)archive_filter_bytes(tar->archive, 0) + size > tar->position)
			return fail(err, "it is truncated");
		if (size && contents &&
		    contents_add(contents, (uint64_t)offset, data, size, err) < 0)
			return -1;
	}
	return result == ARCHIVE_EOF ? 0 : explain(tar, err);
}

/*
 * In the C locale, libarchive gives a name that is not ASCII as the bytes that it has, and warns.
 * In any other it would change the bytes of some, by normalizing their Unicode.
 */
static int next_entry(struct tar *tar, struct archive_entry **entry)
{
	int result = archive_read_next_header(tar->archive, entry);
	const char *warning = result == ARCHIVE_WARN ? archive_error_string(tar->archive) : NULL;

	return warning && strstr(warning, "can't be converted") ? ARCHIVE_OK : result;
}

static int add_layer_entry(struct tar *tar, struct archive_entry *entry, struct error *err)
{
	uint64_t size = archive_entry_sparse_count(entry) ? 0 : (uint64_t)archive_entry_size(entry);
	int is_done = root_hide(tar->root, entry, err);

	if (is_done < 0)
		return -1;
	tar_quirks_fix_entry(entry);
	tar->bulk_end = tar->position + align_down(size, TAR_BLOCK);
	tar->is_at_header = false;
	int result = is_done ? fill(tar, NULL, err) : root_add(tar->root, entry, fill, tar, err);
	tar->is_at_header = true;
	return result;
}

static int add_entries(struct tar *tar, struct error *err)
{
	struct archive_entry *entry;
	int result;

	if (archive_read_open(tar->archive, tar, NULL, feed, NULL) != ARCHIVE_OK)
		return tar->failure.text[0] ? explain(tar, err)
					    : fail(err, "it is not a tar archive, or is truncated");
	while ((result = next_entry(tar, &entry)) == ARCHIVE_OK)
		if ((tar->digest ? add_layer_entry(tar, entry, err)
				 : root_add(tar->root, entry, fill, tar, err)) < 0)
			return fail_within(err, "at %.256s: ", archive_entry_pathname(entry) ?: "");
	if (result != ARCHIVE_EOF || tar->failure.text[0])
		return explain(tar, err);
	/* libarchive ends at one block of zeros, whatever it finds in the next. */
	if (tar->block[0])
		return fail(err, "it is damaged: it goes on after a block of zeros");
	/* With no digest, only the mark at the end shows that it was not cut between two files. */
	if (!tar->digest && archive_filter_bytes(tar->archive, 0) <
				    archive_read_header_position(tar->archive) + TAR_BLOCK)
		return fail(err, "it is empty or truncated");
	return 0;
}

/* Reads to the end of the input, since that is where the checksums are. */
static int read_to_end(struct tar *tar, struct error *err)
{
	char found[DIGEST_BYTES];
	const void *data;
	ssize_t size;

	while ((size = take(tar, UINT64_MAX, &data)) > 0)
		continue;
	if (size < 0)
		return explain(tar, err);
	if (!tar->digest)
		return 0;
	hash_end(&tar->hash, found);
	return digest_check(tar->digest, found, err) < 0 ? fail_within(err, "once it is unpacked, ")
							 : 0;
}

int tar_add_layer(struct root *root, struct blob *blob, const char *digest, struct error *err)
{
	AUTO_FREE struct tar *tar = calloc(1, sizeof(*tar));

	if (!tar || !(tar->archive = archive_read_new()))
		return fail(err, "out of memory");
	tar->root = root;
	tar->digest = digest;
	tar->is_at_header = true;
	archive_read_support_format_tar(tar->archive);
	archive_read_support_format_empty(tar->archive);
	bool failed = (digest && hash_begin(&tar->hash, digest, err) < 0) ||
		      expander_open(&tar->expander, blob, err) < 0 || add_entries(tar, err) < 0 ||
		      read_to_end(tar, err) < 0;
	archive_read_free(tar->archive);
	expander_close(&tar->expander);
	hash_free(&tar->hash);
	root_next_layer(root);
	return failed ? -1 : 0;
}

int tar_add(struct root *root, struct blob *blob, struct error *err)
{
	return tar_add_layer(root, blob, NULL, err);
}
