#include "text.h"

#include <string.h>

const char *text_after(const char *text, const char *prefix)
{
	size_t size = strlen(prefix);

	return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool text_cut_suffix(char *text, const char *suffix)
{
	char *tail = text + strlen(text) - MIN(strlen(text), strlen(suffix));

	if (strcmp(tail, suffix) != 0)
		return false;
	*tail = '\0';
	return true;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
	uint64_t value = 0;

	do {
		if (*text < '0' || *text > '9' || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *text - '0', &value) || value > max)
			return false;
	} while (*++text);
	*number = value;
	return true;
}

/* The capacity is not stored: it doubles each time that the count reaches a power of two. */
int text_list_append(const char *const **list, const char *item, struct error *err)
{
	const char **items = (const char **)*list;
	size_t count = 0;

	while (items && items[count])
		count++;
	if (!(count & (count - 1)))
		items = reallocarray(items, 2 * count + 2, sizeof(*items));
	if (!items)
		return fail(err, "out of memory");
	items[count] = item;
	items[count + 1] = NULL;
	*list = items;
	return 0;
}

const char **text_list_join(const char *const *first, const char *const *second)
{
	size_t count = 0;

	FOR_EACH_TEXT (item, first)
		count++;
	FOR_EACH_TEXT (item, second)
		count++;
	const char **joined = calloc(count + 1, sizeof(*joined)), **next = joined;
	if (!joined)
		return NULL;
	FOR_EACH_TEXT (item, first)
		*next++ = *item;
	FOR_EACH_TEXT (item, second)
		*next++ = *item;
	return joined;
}
