/*
 * Serializes a struct by a table of its members. Each value is "name=value" with a NUL, a list has
 * one of those for each item, and an empty string ends the struct. Zero and NULL are left out, so
 * an old reader accepts a new writer's text as long as no new member is in use.
 */
#pragma once

#include "error.h"

enum field_type {
	FIELD_NUMBER,
	FIELD_STRING,
	FIELD_LIST,
};

/* A table ends with an entry that has no name. */
struct field {
	const char *name;
	enum field_type type;
	size_t offset;
};

/* A member that is stored or sent under another NAME than its own. */
/* clang-format off */
#define FIELD_AS(owner, member, name) {             \
	name,                                       \
	_Generic(((struct owner *)0)->member,       \
		 uint64_t: FIELD_NUMBER,            \
		 const char *: FIELD_STRING,        \
		 const char *const *: FIELD_LIST),  \
	offsetof(struct owner, member) }
/* clang-format on */

#define FIELD(owner, member) FIELD_AS(owner, member, #member)

/* Appends one struct to the *SIZE bytes at *TEXT, which starts as NULL and is to be freed. */
int fields_write(const struct field *table, const void *values, char **text, size_t *size,
		 struct error *err);

/*
 * Reads one struct from the SIZE bytes of TEXT. VALUES must be zeroed, and will point into TEXT.
 * Returns how many bytes it consumed, or -1. Either way, fields_free() must follow.
 */
ssize_t fields_read(const struct field *table, void *values, const char *text, size_t size,
		    struct error *err);

/* The same, for a text that is one whole struct. The first field of TABLE is its format. */
int fields_read_stored(const struct field *table, void *values, const char *text, size_t size,
		       unsigned newest_format, struct error *err);

void fields_free(const struct field *table, void *values);
