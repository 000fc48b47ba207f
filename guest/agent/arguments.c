#include "arguments.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

#define LEAST_VALUE_BYTES 4	 /* shorter ones are in too many words by chance */
#define MAX_WORD_BYTES (8 * KIB) /* more than a message holds */

/* The latest, each as NAME=VALUE. */
static char *variables[1024];
static size_t variable_count;

static void hide(const char *variable)
{
	size_t size = strlen(strchrnul(variable, '='));

	if (size <= LEAST_VALUE_BYTES || size > MAX_WORD_BYTES)
		return;
	for (size_t i = 0; i < MIN(variable_count, ARRAY_LEN(variables)); i++)
		if (strcmp(variables[i], variable) == 0)
			return;
	char *copy = strdup(variable), **place = &variables[variable_count % ARRAY_LEN(variables)];
	if (!copy)
		return;
	free(*place);
	*place = copy;
	variable_count++;
}

void arguments_hide_values(const struct wire_frame *start)
{
	const char *fields = (const char *)start->payload, *end = fields + start->header.size;

	for (const char *field = fields; field < end && !end[-1]; field += strlen(field) + 1)
		if (*field == WIRE_VARIABLE)
			hide(field + 1);
}

const char *arguments_decode(const char *text, char *string, size_t capacity)
{
	bool is_quoted = *text == '"';
	size_t size = 0;

	for (text += is_quoted;
	     is_quoted ? *text && *text != '"' : isxdigit(text[0]) && isxdigit(text[1]);
	     text += is_quoted ? 1 : 2)
		if (size + 1 < capacity)
			string[size++] =
				(char)(is_quoted ? *text
						 : strtol((char[]){ text[0], text[1], '\0' }, NULL,
							  16));
	string[size] = '\0';
	return text + (is_quoted && *text);
}

/* The variable whose value is first in WORD, and of those longest. *AT is where, or the end. */
static const char *find_value(const char *word, const char **at)
{
	const char *best = NULL;

	*at = word + strlen(word);
	for (size_t i = 0; i < MIN(variable_count, ARRAY_LEN(variables)); i++) {
		const char *value = strchr(variables[i], '='), *found = strstr(word, value + 1);

		if (found && (!best || found < *at ||
			      (found == *at && strlen(value) > strlen(strchr(best, '='))))) {
			best = variables[i];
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

/* "argc=2 a0=STRING a1=STRING". One that goes on in another message has "a1_len=" first. */
size_t arguments_read(const char *message, char *words, size_t capacity, bool *is_cut)
{
	static char word[MAX_WORD_BYTES];
	const char *count_text = strstr(message, "argc=") ?: "argc=0";
	char *end, key[32];
	unsigned long count = strtoul(count_text + strlen("argc="), &end, 10), index = 0;
	size_t size = 0;

	for (const char *rest = end; index < count; index++) {
		snprintf(key, sizeof(key), " a%lu=", index);
		if (!text_after(rest, key))
			break;
		rest = arguments_decode(rest + strlen(key), word, sizeof(word));
		if (!arguments_mask(word, words + size, capacity - size))
			break;
		size += strlen(words + size) + 1;
	}
	*is_cut = index < count;
	return size;
}
