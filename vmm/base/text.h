/* Parses strings, and builds lists of them. */
#pragma once

#include "error.h"
#include "text_buffer.h"

/* Returns what follows PREFIX in TEXT, or NULL if TEXT does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* Removes SUFFIX from the end of TEXT. Returns false if TEXT does not end with it. */
bool text_cut_suffix(char *text, const char *suffix);

/* Accepts only decimal digits, whose value is at most MAX. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/*
 * Appends to a NULL-terminated list. The list must have started as NULL, and have grown only
 * through this function.
 */
int text_list_append(const char *const **list, const char *item, struct error *err);

/*
 * Returns a new list of the items of both, to be freed, or NULL if there is no memory. Either list
 * may be NULL.
 */
const char **text_list_join(const char *const *first, const char *const *second);
