#include "variables.h"

#include <string.h>

#include "text.h"

const char *variables_get(const char *const *list, const char *name)
{
	FOR_EACH_TEXT (item, list) {
		const char *value = text_after(text_after(*item, name) ?: "", "=");

		if (value)
			return value[0] ? value : NULL;
	}
	return NULL;
}

int variables_copy(const char *const **list, const char *const *from, const char *name,
		   struct error *err)
{
	const char *value = variables_get(from, name);
	char *item;

	if (!value || variables_get(*list, name))
		return 0;
	if (asprintf(&item, "%s=%s", name, value) < 0)
		return fail(err, "out of memory");
	if (text_list_append(list, item, err) == 0)
		return 0;
	free(item);
	return -1;
}

void variables_free(const char *const *list)
{
	FOR_EACH_TEXT (item, list) {
		explicit_bzero((char *)*item, strlen(*item));
		free((char *)*item);
	}
	free((void *)list);
}
