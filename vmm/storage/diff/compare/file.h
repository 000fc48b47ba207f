/* An inode of one side, with all that is known of it without reading its data. */
#pragma once

#include <sys/stat.h>

#include "attributes.h"

struct file {
	struct side *side;
	ext2_ino_t number;
	errcode_t damage; /* If this is set, none of the members below is. */
	mode_t mode;
	uint32_t uid, gid;
	uint64_t size; /* It is set for a regular file, a link or a directory. */
	uint32_t major, minor;
	int64_t modified_s;

	/* The runs say where its data is, in order. Whatever no run covers reads as zeros. */
	size_t run_count;
	struct run {
		/* The offsets in the file and on the disk, and the size, in bytes. */
		uint64_t at, from, size;
	} * runs;
	char *inside; /* Inline data, in place of the runs. */

	struct attributes attributes;
};

#define AUTO_CLOSE_FILE __attribute__((cleanup(file_close)))

/* Marks its blocks as owned, and returns its `damage`. file_close() must follow. */
errcode_t file_open(struct file *file, struct side *side, ext2_ino_t number);
void file_close(struct file *file);

/* These take NULL for a file that is not there. */
static inline bool file_is(const struct file *file, mode_t type)
{
	return file && (file->mode & S_IFMT) == type;
}

static inline bool file_has_contents(const struct file *file)
{
	return file_is(file, S_IFREG) || file_is(file, S_IFLNK);
}

static inline bool file_is_device(const struct file *file)
{
	return file_is(file, S_IFCHR) || file_is(file, S_IFBLK);
}

const char *file_type(const struct file *file);

/* capabilities.c: as getcap shows them. TEXT is empty if the file has none. */
#define CAPABILITIES_TEXT_BYTES (2 * KIB)
void capabilities_format(const struct file *file, char text[CAPABILITIES_TEXT_BYTES]);

/* contents.c: a link's contents are its target. */
void contents_read(const struct file *file, uint64_t offset, void *data, size_t size);

/* Returns where that offset is on the disk, or 0 if it is not stored in a block. */
uint64_t contents_find(const struct file *file, uint64_t offset);

/* Returns all of the contents with a NUL after them, to be freed. */
char *contents_load(const struct file *file);

typedef void contents_fn(void *context, const void *data, size_t size);
void contents_stream(const struct file *file, contents_fn *take, void *context);

/* A hash is in hexadecimal. A PREFIX that is not NULL is hashed first, with its NUL. */
#define CONTENTS_HASH_BYTES 65
enum contents_hash {
	CONTENTS_SHA1,
	CONTENTS_SHA256
};
void contents_hash(const struct file *file, enum contents_hash kind, const char *prefix,
		   char text[CONTENTS_HASH_BYTES]);

/* Call this before entering the jail, since OpenSSL opens files when it is first used. */
void contents_prepare_hashes(void);

bool contents_are_equal(const struct file *before, const struct file *after);

/* Whether the contents are known to be equal without reading them. */
bool contents_are_shared(const struct file *before, const struct file *after);
