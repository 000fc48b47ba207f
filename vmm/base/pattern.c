#include "pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "text.h"

/* NORMAL starts empty, and is large enough for PATTERN and a slash. */
static int normalize(const char *pattern, char *normal, struct error *err)
{
	bool is_from_top = *pattern == '/' || path_is_within(pattern, ".");
	char *end = normal;

	if (!*pattern)
		return fail(err, "a path or a pattern is empty");
	for (const char *name = pattern; *name; name += strspn(name, "/")) {
		int length = (int)strcspn(name, "/");

		if (path_is_within(name, "..") && !is_from_top)
			return fail(err, "%s has \"..\", so it must start with a slash", pattern);
		if (path_is_within(name, ".."))
			*(end = strrchr(normal, '/') ?: normal) = '\0';
		else if (length && !path_is_within(name, "."))
			end += sprintf(end, "%s%.*s", is_from_top || end > normal ? "/" : "",
				       length, name);
		name += length;
	}
	return 0;
}

char *pattern_normalize(const char *pattern, struct error *err)
{
	char *normal = calloc(1, strlen(pattern) + sizeof("/"));

	if (!normal)
		error_set(err, errno, "cannot hold a pattern");
	else if (normalize(pattern, normal, err) == 0)
		return normal;
	free(normal);
	return NULL;
}

int pattern_normalize_all(const char *const **patterns, struct error *err)
{
	const char *const *normals = NULL;

	FOR_EACH_TEXT (pattern, *patterns) {
		char *normal = pattern_normalize(*pattern, err);

		if (normal && text_list_append(&normals, normal, err) == 0)
			continue;
		free(normal);
		FOR_EACH_TEXT (earlier, normals)
			free((void *)*earlier);
		free((void *)normals);
		return -1;
	}
	*patterns = normals;
	return 0;
}

bool path_is_within(const char *path, const char *directory)
{
	const char *rest = text_after(path, directory);

	return rest && (!*rest || *rest == '/');
}

static bool matches_start(const char *pattern, const char *path)
{
	int flags = FNM_LEADING_DIR | (strchr(pattern, '/') ? 0 : FNM_PATHNAME);

	return path_is_within(path, pattern) || fnmatch(pattern, path, flags) == 0;
}

bool pattern_is_anchored(const char *pattern)
{
	return !*pattern || *pattern == '/';
}

bool pattern_matches(const char *pattern, const char *path)
{
	if (strcmp(path, "/") == 0)
		path = "";
	if (pattern_is_anchored(pattern))
		return matches_start(pattern, path);
	while ((path = strchr(path, '/')))
		if (matches_start(pattern, ++path))
			return true;
	return false;
}

bool pattern_matches_any(const char *const *patterns, const char *path)
{
	FOR_EACH_TEXT (pattern, patterns)
		if (pattern_matches(*pattern, path))
			return true;
	return false;
}

bool pattern_may_match_below(const char *pattern, const char *directory)
{
	size_t literal = strcspn(pattern, "*?[\\");

	if (!pattern_is_anchored(pattern) || path_is_within(pattern, directory))
		return true;
	return pattern[literal] ? strncmp(pattern, directory, literal) == 0
				: path_is_within(directory, pattern);
}
