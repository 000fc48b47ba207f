#include "exclude.h"

#include <string.h>

#include "pattern.h"
#include "text.h"

/* Whether the first LENGTH bytes of PATTERN are the last names of SOURCE. */
static bool names_top(const char *pattern, size_t length, const char *source)
{
	if (strlen(source) < length)
		return false;
	const char *end = source + strlen(source) - length;
	return !strncmp(end, pattern, length) && (end == source || end[-1] == '/');
}

int exclude_prepare(const char *const **patterns, const char *source, struct error *err)
{
	struct error ignored;

	if (pattern_normalize_all(patterns, err) < 0)
		return -1;
	const char *const *all = NULL;
	AUTO_FREE char *top = pattern_normalize(source, &ignored);
	FOR_EACH_TEXT (pattern, *patterns) {
		if (text_list_append(&all, *pattern, err) < 0)
			return -1;
		for (const char *rest = *pattern; top && *rest && (rest = strchr(rest + 1, '/'));)
			if (names_top(*pattern, (size_t)(rest - *pattern), top) &&
			    text_list_append(&all, rest, err) < 0)
				return -1;
	}
	*patterns = all;
	return 0;
}
