/* Lists the names in a directory, from both sides together. */
#pragma once

#include "file.h"

struct listing {
	size_t count;
	struct name {
		char *text;
		ext2_ino_t numbers[SIDE_COUNT]; /* It is 0 on a side that lacks the name. */
	} * names;				/* They are in the order of strcmp(). */
};

#define AUTO_FREE_LISTING __attribute__((cleanup(listing_free)))

/*
 * Either of DIRECTORIES may be NULL, or not a directory. Entries that are known to be unchanged are
 * left out. So is a name that may only seem to be missing on one side, because that is damaged.
 */
void listing_read(struct listing *listing, struct comparer *comparer,
		  const struct file *const directories[SIDE_COUNT], const char *path);

void listing_free(struct listing *listing);
