/* Collects what a command lists, and prints it at the end as a table or as a JSON array. */
#pragma once

#include "cli.h"
#include "json_text.h"
#include "quantity.h"

#define LISTING_MAX_COLUMNS 8

struct listing {
	bool json, quiet; /* A quiet table has only the first column, and no heading. */
	json_t *items;	  /* They are objects for JSON, and arrays of cells for a table. */
	bool show_env;
};

/* HEADINGS, like each row, ends with NULL. */
struct listing listing_begin(const struct invocation *invocation, const char *const *headings);

/* The cells are escaped, so they may hold any text. */
void listing_add_row(struct listing *listing, const char *const *cells);

/* Takes ownership of OBJECT. */
void listing_add_object(struct listing *listing, json_t *object);

/* Prints the listing, unless the call that filled it has failed. Returns the exit status. */
int listing_end(struct listing *listing, int result, const struct vmm_error *error);

/* Takes ownership of VALUE. */
void listing_print_json(json_t *value);

/* Prints a name on a line of its own. */
vmm_name_fn listing_print_name;

/* Each adds a struct's member, by its name, to the json_t called `object`. */
/* clang-format off */
#define JSON_TEXT(from, member) json_object_set_new(object, #member, json_text((from)->member))
#define JSON_TEXTS(from, member) json_object_set_new(object, #member, json_texts((from)->member))
#define JSON_FLAG(from, member) json_object_set_new(object, #member, json_boolean((from)->member))
#define JSON_COUNT(from, member) json_object_set_new(object, #member, json_count((from)->member))
/* clang-format on */

/* Returns the time in the format of RFC 3339, or null for 0. */
json_t *listing_json_time(uint64_t at_ms);
