/* Parses strings, and builds lists of them. */
#pragma once

#include "error.h"
#include "text_buffer.h"

/* What follows PREFIX in TEXT, or NULL if TEXT does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* TEXT without SUFFIX, if it ends with that. */
bool text_cut_suffix(char *text, const char *suffix);

/* Digits and nothing else, worth at most MAX. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* Adds to a list that started as NULL, and that only this function has made longer. */
int text_list_append(const char *const **list, const char *item, struct error *err);

/* A new list, to be freed, of the items of two that may be NULL. NULL if there is no memory. */
const char **text_list_join(const char *const *first, const char *const *second);
