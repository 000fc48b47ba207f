#include "arguments.h"

#include <string.h>

#include "cgroup.h"
#include "text.h"

#define LEAST_VALUE_BYTES 4	 /* A shorter value would match too many words by chance. */
#define MAX_WORD_BYTES (8 * KIB) /* This is more than a record holds. */
#define EVERY_TASK UINT32_MAX
#define NO_TASK (UINT32_MAX - 1) /* The variable is about to be erased. */

/* The variables that were set most recently. The text is NAME=VALUE, or NULL. */
static struct variable {
	char *text;
	uint32_t task;
} variables[1024];
static size_t variable_count;
static bool has_seen_own_variables;

#define FOR_EACH_VARIABLE(variable)                                                            \
	for (struct variable * (variable) = variables;                                         \
	     (variable) < variables + MIN(variable_count, ARRAY_LEN(variables)); (variable)++) \
		if ((variable)->text)

static bool is_finished(const struct variable *variable)
{
	return variable->task != EVERY_TASK && !cgroup_is_populated(variable->task);
}

static void erase(struct variable *variable)
{
	if (variable->text)
		explicit_bzero(variable->text, strlen(variable->text));
	free(variable->text);
	variable->text = NULL;
}

static void hide(const char *text, uint32_t task)
{
	size_t size = strlen(strchrnul(text, '='));

	if (size <= LEAST_VALUE_BYTES || size > MAX_WORD_BYTES)
		return;
	FOR_EACH_VARIABLE (variable) {
		if (strcmp(variable->text, text) != 0)
			continue;
		if (task == EVERY_TASK || is_finished(variable))
			variable->task = task;
		if (variable->task == task || variable->task == EVERY_TASK)
			return;
	}
	struct variable *place = &variables[variable_count++ % ARRAY_LEN(variables)];
	erase(place);
	*place = (struct variable){ strdup(text), task };
}

void arguments_hide_values(const struct wire_frame *start)
{
	const char *fields = (const char *)start->payload, *end = fields + start->header.size;
	uint32_t task = EVERY_TASK;

	for (const char *field = fields; field < end && !end[-1]; field += strlen(field) + 1) {
		if (*field == WIRE_OWN_VARIABLES)
			task = start->header.task;
		else if (*field == WIRE_VARIABLE)
			hide(field + 1, task);
	}
	has_seen_own_variables |= task != EVERY_TASK;
}

bool arguments_have_had_own_variables(void)
{
	return has_seen_own_variables;
}

void arguments_note_finished(void)
{
	FOR_EACH_VARIABLE (variable) {
		if (is_finished(variable))
			variable->task = NO_TASK;
	}
}

void arguments_erase_noted(void)
{
	FOR_EACH_VARIABLE (variable) {
		if (variable->task == NO_TASK)
			erase(variable);
	}
}

/*
 * Returns the variable whose value occurs first in WORD, and the longest of those. *AT is set to
 * that place, or to the end of WORD.
 */
static const char *find_value(const char *word, const char **at)
{
	const char *best = NULL;

	*at = word + strlen(word);
	FOR_EACH_VARIABLE (variable) {
		const char *value = strchr(variable->text, '='), *found = strstr(word, value + 1);

		if (found && (!best || found < *at ||
			      (found == *at && strlen(value) > strlen(strchr(best, '='))))) {
			best = variable->text;
			*at = found;
		}
	}
	return best;
}

bool arguments_mask(const char *word, char *place, size_t capacity)
{
	bool fits = capacity;

	if (fits)
		*place = '\0';
	for (const char *at; fits && *word; word = at) {
		const char *variable = find_value(word, &at);

		fits = text_append(place, capacity, "%.*s", (int)(at - word), word);
		if (variable) {
			fits &= text_append(place, capacity, "${%.*s}", (int)strcspn(variable, "="),
					    variable);
			at += strlen(strchr(variable, '=') + 1);
		}
	}
	return fits;
}
