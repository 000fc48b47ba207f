#include "variable_names.h"

#include <string.h>

static bool is_listed(const char *variable, const char *const *list)
{
	FOR_EACH_TEXT (item, list)
		if (strcmp(*item, variable) == 0)
			return true;
	return false;
}

const char **variable_names(const char *const *variables, const char *const *kept)
{
	size_t count = 0, bytes = 0;

	FOR_EACH_TEXT (variable, variables) {
		count++;
		bytes += strlen(*variable) + 1;
	}
	const char **names = calloc(1, (count + 1) * sizeof(*names) + bytes);
	if (!names)
		return NULL;
	char *next = (char *)(names + count + 1);
	for (size_t i = 0; i < count; i++) {
		size_t size = strcspn(variables[i], is_listed(variables[i], kept) ? "" : "=");

		names[i] = memcpy(next, variables[i], size);
		next += size + 1;
	}
	return names;
}
