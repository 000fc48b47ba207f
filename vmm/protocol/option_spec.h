/* Describes one option: a row of the table in option_table.h, or of a program's own table. */
#pragma once

#include "util.h"

enum option_type {
	/* These are a const char *. */
	OPTION_STRING,
	OPTION_DOCUMENT, /* The CLI reads it from a file. It is never shown, as it may be secret. */
	/* These are a list of strings, to which each use of the option adds. */
	OPTION_LIST,
	OPTION_PAIRS, /* Each item is KEY=VALUE, so YAML and Python can give a mapping. */
	/* The rest are a uint64_t. */
	OPTION_FLAG, /* It takes no value, and is 0 or 1. */
	OPTION_JAIL, /* An enum vmm_jail. */
	OPTION_COUNT,
	OPTION_SIZE,	 /* In bytes. */
	OPTION_MEMORY,	 /* Likewise, but a bare number on the command line means MiB. */
	OPTION_RATE,	 /* In bytes a second. */
	OPTION_DURATION, /* In milliseconds. */
	OPTION_CPUS,	 /* In per cent of one CPU. */
};

/* A table ends with a row whose name is NULL. */
struct option_spec {
	const char *name; /* The long flag without its dashes, or "" if there is none. */
	char letter;
	enum option_type type;
	size_t offset;
	uint64_t commands; /* A bit for each command that accepts it. */
	const char *value_name, *help;
	bool is_limit; /* It also accepts "none", which is VMM_UNLIMITED. */

	/* Only a sandbox's options have the rest. */
	const char *member;  /* Its name in vmm.h. */
	const char *keyword; /* Its name in Python, if that is not the flag's with underscores. */
	unsigned uses;	     /* The enum option_use of each place where it may be given. */
	bool is_stored;	     /* It is kept in the sandbox's record. */
	/* If `least` is set, the supervisor applies these. A `most` of 0 is no upper bound. */
	uint64_t default_value, least, most;
};

#define FOR_EACH_OPTION_IN(option, table) \
	for (const struct option_spec *(option) = (table); (option)->name; (option)++)

/* Every type of value is 64 bits wide, and is not set if it is zero. */
union option_value {
	uint64_t number;
	const char *string;
	const char *const *list;
};

static inline union option_value *option_value(const struct option_spec *option, const void *values)
{
	return (void *)((char *)values + option->offset);
}

static inline bool option_is_list(const struct option_spec *option)
{
	return option->type == OPTION_LIST || option->type == OPTION_PAIRS;
}
