/*
 * What a device must remember to go on where it left off, declared once as a table. Whatever is
 * not in a table can be worked out from what is.
 */
#pragma once

#include <string.h>

#include "util.h"

/* A table of these ends with a NULL name. */
struct state_field {
	const char *name;
	size_t offset, size;
};

/* clang-format off */
#define STATE_FIELD(type, member) { #member, offsetof(type, member), sizeof(((type *)0)->member) }
/* clang-format on */

static inline void state_clear(const struct state_field *table, void *object)
{
	for (; table->name; table++)
		memset((char *)object + table->offset, 0, table->size);
}
