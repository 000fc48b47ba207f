/*
 * Checks Git's index as it streams by; gitformat-index(5) has its format. Git trusts the paths in
 * it, so an entry for ".git/hooks/post-checkout" would have `git checkout .` write and run that.
 */
#pragma once

#include <limits.h>

#include "util.h"

#define GIT_SHA1_BYTES 20
#define GIT_SHA256_BYTES 32

struct git_index {
	enum {
		INDEX_HEADER,
		INDEX_FIELDS,
		INDEX_PREFIX,
		INDEX_PATH,
		INDEX_PADDING,
		INDEX_EXTENSIONS,
		INDEX_REFUSED,
	} state;
	size_t hash_bytes;
	uint32_t version, entries_left;
	size_t offset; /* in the header or the entry at hand */
	size_t prefix_cut, path_length;
	uint8_t fields[80], tail[64];
	char path[PATH_MAX];
};

/* The file does not say which hash its repository uses. */
void git_index_begin(struct git_index *index, size_t hash_bytes);

void git_index_add(struct git_index *index, const uint8_t *data, size_t size);

/* Whether what has been added is an index whose every path is within the working tree. */
bool git_index_is_safe(const struct git_index *index);
