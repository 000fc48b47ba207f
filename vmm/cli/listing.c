#include "listing.h"

#include "clock.h"

struct listing listing_begin(const struct invocation *invocation, const char *const *headings)
{
	struct listing listing = { invocation->json, invocation->quiet, json_array(),
				   invocation->show_env };

	if (!listing.json && !listing.quiet)
		listing_add_row(&listing, headings);
	return listing;
}

void listing_add_row(struct listing *listing, const char *const *cells)
{
	json_t *row = json_array();

	FOR_EACH_TEXT (cell, cells) {
		char safe[KIB] = "";

		text_append_escaped(safe, sizeof(safe), *cell, strlen(*cell));
		if (cell == cells || !listing->quiet)
			json_array_append_new(row, json_string(safe));
	}
	json_array_append_new(listing->items, row);
}

void listing_add_object(struct listing *listing, json_t *object)
{
	json_array_append_new(listing->items, object);
}

/* Only the last column may hold more than ASCII, and it is not padded. */
static void print_table(const json_t *rows)
{
	size_t widths[LISTING_MAX_COLUMNS] = { 0 }, index, column;
	const json_t *row, *cell;

	json_array_foreach (rows, index, row)
		json_array_foreach (row, column, cell)
			widths[column] = MAX(widths[column], json_string_length(cell));
	json_array_foreach (rows, index, row) {
		size_t gap = 0;

		json_array_foreach (row, column, cell) {
			if (json_string_length(cell))
				printf("%*s%s", (int)gap, "", json_string_value(cell));
			gap = (json_string_length(cell) ? 0 : gap) + widths[column] + 2 -
			      json_string_length(cell);
		}
		putchar('\n');
	}
}

void listing_print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_SAFELY | JSON_INDENT(2));
	putchar('\n');
	json_decref(value);
}

void listing_print_name(void *context, const char *name)
{
	(void)context;
	puts(name);
}

int listing_end(struct listing *listing, int result, const struct vmm_error *error)
{
	if (result == 0 && listing->json)
		listing_print_json(json_incref(listing->items));
	else if (result == 0)
		print_table(listing->items);
	json_decref(listing->items);
	return say_result(result, error);
}

json_t *listing_json_time(uint64_t at_ms)
{
	char text[CLOCK_TEXT_BYTES];

	clock_format(at_ms, text);
	return json_text(at_ms ? text : NULL);
}
