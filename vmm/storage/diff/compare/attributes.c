/* Reads and compares the extended attributes of a file. */
#include <string.h>

#include "file.h"

/* The bound on one file's attributes. With ea_inode, ext4 itself allows far more. */
#define MAX_BYTES (256 * KIB)

struct reading {
	struct ext2_xattr_handle *handle;
	struct file *file;
	size_t bytes;
	errcode_t code;
};

/* The iterator gives an ACL as ext4 stores it. Only ext2fs_xattr_get() gives it as Linux does. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int read_one(char *name, char *stored, size_t size, void *context)
{
	struct reading *reading = context;
	struct file *file = reading->file;
	struct attribute attribute = { 0 };

	(void)stored;
	if (strcmp(name, "system.data") == 0) /* This holds inline data, and is not an attribute. */
		return 0;
	reading->bytes += size + strlen(name);
	reading->code = reading->bytes > MAX_BYTES
				? E2BIG
				: ext2fs_xattr_get(reading->handle, name, &attribute.value,
						   &attribute.size);
	if (reading->code)
		return XATTR_ABORT;
	attribute.name = must_have(strdup(name));
	if (strcmp(name, FILE_CAPABILITIES) == 0 && !file->capabilities.name) {
		file->capabilities = attribute;
		return 0;
	}
	file->attributes = must_grow(file->attributes, file->attribute_count, sizeof(attribute));
	file->attributes[file->attribute_count++] = attribute;
	return 0;
}

static int compare_names(const void *one, const void *other)
{
	return strcmp(((const struct attribute *)one)->name,
		      ((const struct attribute *)other)->name);
}

errcode_t attributes_read(struct file *file, struct ext2_inode_large *inode)
{
	ext2_filsys fs = file->side->fs;
	blk64_t block = ext2fs_file_acl_block(fs, EXT2_INODE(inode));
	struct reading reading = { .file = file };

	/* Linux reads attributes even if the superblock lacks this feature. */
	ext2fs_set_feature_xattr(fs->super);
	errcode_t code = ext2fs_xattrs_open(fs, file->number, &reading.handle);
	if (code)
		return code;
	code = ext2fs_xattrs_read_inode(reading.handle, inode)
		       ?: ext2fs_xattrs_iterate(reading.handle, read_one, &reading);
	ext2fs_xattrs_close(&reading.handle);
	if (file->attribute_count)
		qsort(file->attributes, file->attribute_count, sizeof(*file->attributes),
		      compare_names);
	if (block)
		blocks_claim(file->side, block * fs->blocksize, fs->blocksize);
	return code ?: reading.code;
}

void attributes_free(struct file *file)
{
	for (size_t i = 0; i < file->attribute_count; i++) {
		free(file->attributes[i].name);
		free(file->attributes[i].value);
	}
	free(file->attributes);
	free(file->capabilities.name);
	free(file->capabilities.value);
}

bool attributes_are_equal(const struct attribute *one, const struct attribute *other, size_t count)
{
	for (; count--; one++, other++)
		if (strcmp(one->name ?: "", other->name ?: "") != 0 || one->size != other->size ||
		    (one->size && memcmp(one->value, other->value, one->size) != 0))
			return false;
	return true;
}
