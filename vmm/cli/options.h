/* Parses a command's options from its table, and prints its help from the same. */
#pragma once

#include "error.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_STRING,	 /* const char * */
	OPTION_LIST,	 /* const char **, which grows with each use and is never freed */
	OPTION_COUNT,	 /* uint64_t, at least 1 */
	OPTION_SIZE,	 /* uint64_t bytes, at least 1; a bare number is MiB */
	OPTION_DURATION, /* uint64_t milliseconds */
};

/* A table ends with an entry that has no name. */
struct option_spec {
	const char *name;
	char letter;
	enum option_type type;
	size_t offset; /* in the command's own struct */
	const char *value_name, *help;
};

/* Returns the words that follow the options and any "--", or NULL. */
char **options_parse(const struct option_spec *table, char **words, void *values,
		     struct error *err);

void options_print_help(const char *usage, const struct option_spec *table);

/* The candidate most like what was typed, if any is like it at all. */
struct suggestion {
	const char *typed, *best;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
