/* The lines by which two texts differ. */
#pragma once

#include "util.h"

enum {
	EDIT_OLD,
	EDIT_NEW
};

struct edit {
	struct edit_text {
		char *data;  /* from malloc(), or NULL if it is empty */
		size_t size; /* less than 2 GiB */

		long count;
		struct edit_line {
			uint32_t start, size; /* with its newline, if it has one */
			uint32_t hash;
			bool is_changed;
		} * lines;
	} texts[2];
	size_t changed[2]; /* how many lines */
};

#define AUTO_FREE_EDIT __attribute__((cleanup(edit_free)))

/*
 * EDIT is zero but for the data and the size of each text. The edit is as short as can be, unless
 * that would take long to find. False if there is no memory.
 */
bool edit_find(struct edit *edit);

/* The hunks of a unified diff. False if it has stopped, after a whole line, to stay within MAX. */
bool edit_write(const struct edit *edit, FILE *out, size_t max_bytes);

void edit_free(struct edit *edit);
