/*
 * Saves and restores the state of a device, which is declared once as a table. Whatever is not in a
 * table can be derived from what is.
 *
 * Saved state is a series of fields: a name with its NUL, a size in 4 bytes, and that many bytes.
 * One function both saves and loads each part, so the two cannot drift apart. What is loaded is as
 * hostile as a guest.
 */
#pragma once

#include <string.h>

#include "error.h"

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

/* The first failure fills ERR, and nothing is transferred after it. */
struct state {
	bool is_loading, has_failed;
	uint8_t *next, *end;
	char part[16]; /* such as "cpu0.", which comes before each name */
	struct error *err;
};

PRINTF_LIKE(2) void state_enter(struct state *state, const char *format, ...);
void state_transfer(struct state *state, const char *name, void *data, size_t size);
void state_transfer_all(struct state *state, const struct state_field *table, void *object);
PRINTF_LIKE(2) void state_fail(struct state *state, const char *format, ...);

/* Whether what has been loaded so far is now to be checked and applied. */
static inline bool state_has_loaded(const struct state *state)
{
	return state->is_loading && !state->has_failed;
}
