/* Reads and compares the extended attributes of a file. */
#pragma once

#include "compare.h"

#define FILE_CAPABILITIES "security.capability"

struct attribute {
	char *name;
	void *value;
	size_t size;
};

struct attributes {
	size_t count;
	struct attribute *items; /* They are sorted by name, and lack FILE_CAPABILITIES. */
	struct attribute capabilities;
};

/* ATTRIBUTES starts as zero. Free it even if this fails. */
errcode_t attributes_read(struct attributes *attributes, struct side *side, ext2_ino_t number,
			  struct ext2_inode_large *inode);

void attributes_free(struct attributes *attributes);

bool attributes_are_equal(const struct attribute *one, const struct attribute *other, size_t count);
