#include "attributes.h"

#include <string.h>

/* The bound on one file's attributes. With ea_inode, ext4 itself allows far more. */
#define MAX_BYTES (256 * KIB)

struct reading {
	struct ext2_xattr_handle *handle;
	struct attributes *attributes;
	size_t bytes;
	errcode_t code;
};

/* The iterator gives an ACL as ext4 stores it. Only ext2fs_xattr_get() gives it as Linux does. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int read_one(char *name, char *stored, size_t size, void *context)
{
	struct reading *reading = context;
	struct attributes *attributes = reading->attributes;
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
	if (strcmp(name, FILE_CAPABILITIES) == 0 && !attributes->capabilities.name) {
		attributes->capabilities = attribute;
		return 0;
	}
	attributes->items = must_grow(attributes->items, attributes->count, sizeof(attribute));
	attributes->items[attributes->count++] = attribute;
	return 0;
}

static int compare_names(const void *one, const void *other)
{
	return strcmp(((const struct attribute *)one)->name,
		      ((const struct attribute *)other)->name);
}

errcode_t attributes_read(struct attributes *attributes, struct side *side, ext2_ino_t number,
			  struct ext2_inode_large *inode)
{
	ext2_filsys fs = side->fs;
	blk64_t block = ext2fs_file_acl_block(fs, EXT2_INODE(inode));
	struct reading reading = { .attributes = attributes };

	/* Linux reads attributes even if the superblock lacks this feature. */
	ext2fs_set_feature_xattr(fs->super);
	errcode_t code = ext2fs_xattrs_open(fs, number, &reading.handle);
	if (code)
		return code;
	code = ext2fs_xattrs_read_inode(reading.handle, inode)
		       ?: ext2fs_xattrs_iterate(reading.handle, read_one, &reading);
	ext2fs_xattrs_close(&reading.handle);
	if (attributes->count)
		qsort(attributes->items, attributes->count, sizeof(*attributes->items),
		      compare_names);
	if (block)
		blocks_claim(side, block * fs->blocksize, fs->blocksize);
	return code ?: reading.code;
}

void attributes_free(struct attributes *attributes)
{
	for (size_t i = 0; i < attributes->count; i++) {
		free(attributes->items[i].name);
		free(attributes->items[i].value);
	}
	free(attributes->items);
	free(attributes->capabilities.name);
	free(attributes->capabilities.value);
}

bool attributes_are_equal(const struct attribute *one, const struct attribute *other, size_t count)
{
	for (; count--; one++, other++)
		if (strcmp(one->name ?: "", other->name ?: "") != 0 || one->size != other->size ||
		    (one->size && memcmp(one->value, other->value, one->size) != 0))
			return false;
	return true;
}
