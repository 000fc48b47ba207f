/* Turns untrusted bytes into JSON values. Only programs that link jansson include this. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "text.h"

/* The flags for dumping JSON that is safe to show: every control character is escaped. */
#define JSON_SAFELY JSON_ENSURE_ASCII

/* A string of the bytes as text_escape() writes them, or NULL if there is no memory. */
static inline json_t *json_escaped(const void *bytes, size_t size, const char *kept)
{
	size_t capacity = size * strlen("\\xNN") + 1;
	AUTO_FREE char *text = malloc(capacity);

	if (text)
		text_escape(text, capacity, bytes, size, kept);
	return json_string_nocheck(text);
}

/* Valid UTF-8 is kept as it is, and any other string is escaped. NULL becomes null. */
static inline json_t *json_text(const char *text)
{
	return text ? json_string(text) ?: json_escaped(text, strlen(text), "") : json_null();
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
