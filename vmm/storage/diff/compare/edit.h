/* Finds the lines by which two texts differ, and writes them as a unified diff. */
#pragma once

#include "util.h"

enum {
	EDIT_OLD,
	EDIT_NEW
};

struct edit {
	struct edit_text {
		char *data;  /* It is from malloc(), or NULL if the text is empty. */
		size_t size; /* It is less than 2 GiB. */

		long count;
		struct edit_line {
			uint32_t start, size; /* The size includes the newline, if there is one. */
			uint32_t hash;
			bool is_changed;
		} * lines;
	} texts[2];
	size_t changed[2]; /* How many lines of each text have changed. */
};

#define AUTO_FREE_EDIT __attribute__((cleanup(edit_free)))

/*
 * Only the data and the size of each text are set in EDIT. The edit is minimal, unless that would
 * take long to find. Returns false if memory runs out.
 */
bool edit_find(struct edit *edit);

/* Writes the hunks. Returns false if it has stopped after a line to stay within MAX bytes. */
bool edit_write(const struct edit *edit, FILE *out, size_t max_bytes);

void edit_free(struct edit *edit);
