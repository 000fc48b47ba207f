/* Anybody's bytes as JSON, for those who link jansson. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "text.h"

/* No control character gets through, so JSON that is written this way is safe to show. */
#define JSON_SAFELY JSON_ENSURE_ASCII

/* UTF-8 is kept as it is, and anything else gets \xNN escapes. NULL is null. */
static inline json_t *json_text(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	if (string || !text)
		return string;
	size_t capacity = strlen(text) * strlen("\\xNN") + 1;
	AUTO_FREE char *escaped = calloc(1, capacity);
	if (escaped)
		text_append_escaped(escaped, capacity, text, strlen(text));
	return json_string(escaped);
}

static inline json_t *json_texts(const char *const *list)
{
	json_t *array = json_array();

	FOR_EACH_TEXT (item, list)
		json_array_append_new(array, json_text(*item));
	return array;
}

static inline json_t *json_count(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, INT64_MAX));
}
