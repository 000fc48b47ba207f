#include "blob.h"

#include <unistd.h>

#include "fd.h"

static ssize_t read_some(struct blob *blob, void *data, size_t size, struct error *err)
{
	unsigned got = 0;

	if (blob->file) {
		errcode_t code = ext2fs_file_read(blob->file, data, (unsigned)size, &got);

		return code ? fail_ext4(err, code, "cannot read it") : (ssize_t)got;
	}
	ssize_t count = read(blob->fd, data, size);
	return count < 0 ? fail_errno(err, "cannot read it") : count;
}

ssize_t blob_read(struct blob *blob, void *data, size_t size, struct error *err)
{
	size_t done = 0;

	for (ssize_t count = 1; count && done < size; done += (size_t)count)
		if ((count = read_some(blob, (char *)data + done, size - done, err)) < 0)
			return -1;
	if (blob->is_hashed)
		hash_add(&blob->hash, data, done);
	blob->size += done;
	return (ssize_t)done;
}

void blob_close(struct blob *blob)
{
	fd_close(&blob->fd);
	if (blob->file)
		ext2fs_file_close(blob->file);
	hash_free(&blob->hash);
	*blob = BLOB_NONE;
}
