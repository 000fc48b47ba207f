/* A pattern stands for the paths that it matches or spells, and for all below them. */
#include <fnmatch.h>
#include <string.h>

#include "compare.h"
#include "text.h"

/* From the root, with no empty part and no ".". The root itself becomes empty. */
static const char *tidy(const char *pattern)
{
	AUTO_FREE char *parts = must_have(strdup(pattern));
	size_t capacity = strlen(pattern) + sizeof("/");
	char *tidied = must_have(calloc(1, capacity)), *rest;

	for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
		if (strcmp(part, ".") != 0)
			text_append(tidied, capacity, "/%s", part);
	return tidied;
}

static const char *const *tidy_all(const char *const *patterns)
{
	const char *const *tidied = NULL;
	struct error err;

	FOR_EACH_TEXT (pattern, patterns)
		if (text_list_append(&tidied, tidy(*pattern), &err) < 0)
			tell_failure(err.text);
	return tidied;
}

void filter_prepare(struct comparer_terms *terms)
{
	terms->paths = tidy_all(terms->paths);
	terms->exclude = tidy_all(terms->exclude);
	terms->directories = tidy_all(terms->directories);
}

bool filter_is_within(const char *path, const char *directory)
{
	const char *rest = text_after(path, directory);

	return rest && (!*rest || *rest == '/');
}

static bool matches_any(const char *const *patterns, const char *path)
{
	FOR_EACH_TEXT (pattern, patterns)
		if (filter_is_within(path, *pattern) ||
		    fnmatch(*pattern, path, FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

bool filter_selects(const struct comparer_terms *terms, const char *path)
{
	return (!terms->paths || matches_any(terms->paths, path)) &&
	       !matches_any(terms->exclude, path);
}

bool filter_may_select_below(const struct comparer_terms *terms, const char *path)
{
	if (matches_any(terms->exclude, path))
		return false;
	FOR_EACH_TEXT (pattern, terms->paths)
		if (strncmp(*pattern, path, MIN(strlen(path), strcspn(*pattern, "*?[\\"))) == 0)
			return true;
	return !terms->paths;
}
