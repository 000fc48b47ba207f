#include "source.h"

#include <string.h>

#include "jail_child.h"
#include "text.h"

static int ask_parent(enum blob_request request, const char *name, uint64_t size, struct blob *blob,
		      struct error *err)
{
	struct converter_message message = { .kind = CONVERTER_BLOB_REQUEST,
					     .wanted = request,
					     .size = size };
	char answer;

	if (!text_append(message.err.text, sizeof(message.err.text), "%s", name))
		return 0;
	jail_write(&message, sizeof(message));
	if (!jail_read(&answer, 1, &blob->fd, 1))
		return fail(err, "cannot ask for %s", name);
	return blob->fd >= 0;
}

int source_open(const struct source *source, enum blob_request request, const char *name,
		uint64_t size, struct blob *blob, struct error *err)
{
	char path[DIGEST_BYTES + sizeof("blobs/")];
	struct name *found;

	if (!source->is_registry &&
	    (request == BLOB_REQUEST_MANIFEST || request == BLOB_REQUEST_BLOB)) {
		snprintf(path, sizeof(path), "blobs/%s", name);
		*strchr(path, ':') = '/';
		name = path;
		request = BLOB_REQUEST_FILE;
	}
	if (!source->archive)
		return ask_parent(request, name, size, blob, err);
	if (names_find(&source->archive->names, name, true, &found, err) < 0 || !found ||
	    found->type != EXT2_FT_REG_FILE)
		return 0;
	errcode_t code = ext2fs_file_open(source->archive->ext4.fs, found->inode, 0, &blob->file);
	return code ? fail_ext4(err, code, "cannot read the archive") : 1;
}

void source_expect(const struct source *source, const char *digest, uint64_t size)
{
	struct converter_message notice = { .kind = CONVERTER_BLOB_NOTICE,
					    .wanted = BLOB_REQUEST_BLOB,
					    .size = size };

	if (!source->is_registry)
		return;
	text_append(notice.err.text, sizeof(notice.err.text), "%s", digest);
	jail_write(&notice, sizeof(notice));
}
