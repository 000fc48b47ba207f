#include "options.h"

#include <string.h>

#include "quantity.h"
#include "text.h"

#define MAX_NAME 32

/* How many letters must be added, dropped, changed or swapped with the next. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_size = strnlen(a, MAX_NAME), b_size = strnlen(b, MAX_NAME);
	size_t cost[MAX_NAME + 1][MAX_NAME + 1] = { 0 };

	for (size_t i = 0; i <= a_size; i++) {
		for (size_t j = 0; j <= b_size; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	const char *typed = suggestion->typed;
	size_t distance = edit_distance(typed, candidate);
	bool similar =
		distance <= (strlen(candidate) + 2) / 3 ||
		(strlen(typed) > 2 && (strstr(candidate, typed) || text_after(typed, candidate)));

	if (similar && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

static int refuse(const struct option_spec *table, const char *dashes, const char *name,
		  struct error *err)
{
	struct suggestion closest = { .typed = name };

	for (const struct option_spec *option = table; option->name; option++)
		suggestion_offer(&closest, option->name);
	if (closest.best)
		return fail(err, "there is no option %s%s; did you mean --%s?", dashes, name,
			    closest.best);
	return fail(err, "there is no option %s%s; see --help", dashes, name);
}

static int append(const char ***list, const char *item, struct error *err)
{
	size_t count = 0;

	while (*list && (*list)[count])
		count++;
	const char **longer = reallocarray(*list, count + 2, sizeof(*longer));
	if (!longer)
		return fail_errno(err, "cannot keep the options");
	longer[count] = item;
	longer[count + 1] = NULL;
	*list = longer;
	return 0;
}

static int store(const struct option_spec *option, const char *text, void *values,
		 struct error *err)
{
	void *place = (char *)values + option->offset;
	uint64_t *number = place;
	const char *expected = NULL;

	if (option->type == OPTION_FLAG) {
		*(bool *)place = true;
		return text ? fail(err, "--%s takes no value", option->name) : 0;
	}
	if (!text)
		return fail(err, "--%s needs a value: --%s %s", option->name, option->name,
			    option->value_name);
	if (option->type == OPTION_LIST)
		return append(place, text, err);
	if (option->type == OPTION_STRING)
		*(const char **)place = text;
	if (option->type == OPTION_COUNT && (!text_to_number(text, UINT32_MAX, number) || !*number))
		expected = "a count, such as 2";
	if (option->type == OPTION_SIZE && (!quantity_parse_size(text, MIB, number) || !*number))
		expected = "a size, such as 512M or 2G";
	if (option->type == OPTION_DURATION && !quantity_parse_duration(text, number))
		expected = "a duration, such as 30s, 500ms or 1h30m";
	return expected ? fail(err, "--%s '%s' is not %s", option->name, text, expected) : 0;
}

/* Takes the next word, if the option needs a value. */
static const char *take_value(const struct option_spec *option, char ***next)
{
	return option->type != OPTION_FLAG && **next && strcmp(**next, "--") != 0 ? *(*next)++
										  : NULL;
}

/* --name, --name VALUE or --name=VALUE. */
static int parse_long(const struct option_spec *table, const char *word, char ***next, void *values,
		      struct error *err)
{
	const char *equals = strchr(word, '=');
	char name[2 * MAX_NAME] = "";

	text_append(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	for (const struct option_spec *option = table; option->name; option++)
		if (strcmp(option->name, name) == 0)
			return store(option, equals ? equals + 1 : take_value(option, next), values,
				     err);
	return refuse(table, "--", name, err);
}

/* -i, -it, -e VALUE or -eVALUE. */
static int parse_letters(const struct option_spec *table, const char *word, char ***next,
			 void *values, struct error *err)
{
	/* Such as -memory, which would otherwise be -m with a strange value. */
	for (const struct option_spec *option = table; option->name; option++)
		if (strcmp(option->name, word) == 0)
			return refuse(table, "-", word, err);
	for (const char *letter = word; *letter; letter++) {
		const struct option_spec *option = table;

		while (option->name && option->letter != *letter)
			option++;
		if (!option->name)
			return refuse(table, "-", word, err);
		if (option->type != OPTION_FLAG)
			return store(option, letter[1] ? letter + 1 : take_value(option, next),
				     values, err);
		store(option, NULL, values, err);
	}
	return 0;
}

char **options_parse(const struct option_spec *table, char **words, void *values, struct error *err)
{
	while (*words && (*words)[0] == '-' && (*words)[1]) {
		const char *word = *words++;

		if (strcmp(word, "--") == 0)
			break;
		if ((word[1] == '-' ? parse_long(table, word + 2, &words, values, err)
				    : parse_letters(table, word + 1, &words, values, err)) < 0)
			return NULL;
	}
	return words;
}

void options_print_help(const char *usage, const struct option_spec *table)
{
	printf("%s\nOptions:\n", usage);
	for (const struct option_spec *option = table; option->name; option++) {
		char names[2 * MAX_NAME] = "";

		if (option->letter)
			text_append(names, sizeof(names), "-%c, ", option->letter);
		text_append(names, sizeof(names), "%s--%s %s", option->letter ? "" : "    ",
			    option->name, option->value_name ? option->value_name : "");
		printf("  %-26s%s\n", names, option->help);
	}
}
