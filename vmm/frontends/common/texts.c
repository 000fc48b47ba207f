#include "texts.h"

#include <stdarg.h>

int texts_add(struct texts *texts, struct error *err, const char *format, ...)
{
	const char **items = reallocarray(texts->items, texts->count + 2, sizeof(*items));
	va_list arguments;
	char *text;

	if (!items)
		return fail(err, "out of memory");
	texts->items = items;
	items[texts->count] = items[texts->count + 1] = NULL;
	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (size < 0)
		return fail(err, "out of memory");
	items[texts->count++] = text;
	return 0;
}

int texts_add_all(struct texts *texts, const char *const *list, struct error *err)
{
	FOR_EACH_TEXT (item, list)
		if (texts_add(texts, err, "%s", *item) < 0)
			return -1;
	return 0;
}

void texts_free(struct texts *texts)
{
	while (texts->count)
		free((char *)texts->items[--texts->count]);
	free(texts->items);
	texts->items = NULL;
}
