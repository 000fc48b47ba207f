#include "tar.h"

#include <string.h>

#include "expand.h"

#define TAR_BLOCK 512

struct tar {
	struct root *root;
	const char *digest; /* NULL unless it is a layer */
	struct expander expander;
	struct hash hash;
	struct archive *archive;
	struct error failure; /* of a read that libarchive asked for */
};

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	struct tar *tar = context;
	ssize_t size = expander_read(&tar->expander, data, &tar->failure);

	(void)archive;
	if (size < 0 || root_spend(tar->root, (uint64_t)size, &tar->failure) < 0)
		return -1;
	if (tar->digest)
		hash_add(&tar->hash, *data, (size_t)size);
	return size;
}

static int explain(const struct tar *tar, struct error *err)
{
	if (tar->failure.text[0])
		return fail(err, "%s", tar->failure.text);
	return fail(err, "it is truncated or damaged (%s)",
		    archive_error_string(tar->archive) ?: "its tar format is not sound");
}

static int fill(void *context, struct contents *contents, struct error *err)
{
	const struct tar *tar = context;
	const void *data;
	la_int64_t offset;
	size_t size;
	int result;

	while ((result = archive_read_data_block(tar->archive, &data, &size, &offset)) ==
	       ARCHIVE_OK)
		if (size && contents_add(contents, (uint64_t)offset, data, size, err) < 0)
			return -1;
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

static int add_entries(struct tar *tar, struct error *err)
{
	struct archive_entry *entry;
	int result;

	if (archive_read_open(tar->archive, tar, NULL, feed, NULL) != ARCHIVE_OK)
		return tar->failure.text[0] ? explain(tar, err)
					    : fail(err, "it is not a tar archive, or is truncated");
	while ((result = next_entry(tar, &entry)) == ARCHIVE_OK) {
		int hidden = tar->digest ? root_hide(tar->root, entry, err) : 0;

		if (hidden < 0 || (!hidden && root_add(tar->root, entry, fill, tar, err) < 0))
			return fail_within(err, "at %.256s: ", archive_entry_pathname(entry) ?: "");
	}
	if (result != ARCHIVE_EOF || tar->failure.text[0])
		return explain(tar, err);
	/* With no digest, only the mark at the end shows that it was not cut between two files. */
	if (!tar->digest && archive_filter_bytes(tar->archive, 0) <
				    archive_read_header_position(tar->archive) + TAR_BLOCK)
		return fail(err, "it is empty or truncated");
	return 0;
}

/* Checksums come last. */
static int read_to_end(struct tar *tar, struct error *err)
{
	char found[DIGEST_BYTES];
	const void *data;
	ssize_t size;

	while ((size = feed(NULL, tar, &data)) > 0)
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
