/* The names in a directory, on both sides together. */
#pragma once

#include "file.h"

struct listing {
	size_t count;
	struct name {
		char *text;
		ext2_ino_t numbers[SIDE_COUNT]; /* 0 where there is no such name */
	} * names;				/* in the order of strcmp() */
};

#define AUTO_FREE_LISTING __attribute__((cleanup(listing_free)))

/*
 * Either of DIRECTORIES may be NULL, or no directory. What is known to be as it was is left out,
 * and so is a name that may only seem to be missing on one side, because of damage.
 */
void listing_read(struct listing *listing, struct comparer *comparer,
		  const struct file *const directories[SIDE_COUNT], const char *path);

void listing_free(struct listing *listing);
