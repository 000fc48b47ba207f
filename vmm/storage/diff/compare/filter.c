#include "filter.h"

#include <string.h>

#include "lookup.h"
#include "pattern.h"
#include "text.h"

/* A PATH as the user has given it. */
struct choice {
	const char *given, *normal;
	/* What it resolves to on each side, as a list that ends with NULL. */
	const char *patterns[SIDE_COUNT + 1];
	bool exists;
};

static struct {
	size_t count, unseen;
	struct choice **items;
	const char *const *links; /* The links that the PATHs lead through. */
	const char *const *exclude;
} filter;

static const char *normalize(const char *pattern)
{
	struct error err;
	const char *normal = pattern_normalize(pattern, &err);

	if (!normal)
		send_failure(err.text);
	return normal;
}

static void add_text(const char *const **list, const char *text)
{
	struct error err;

	if (text_list_append(list, text, &err) < 0)
		send_failure(err.text);
}

static void note_link(void *choice, const char *link, bool is_last)
{
	add_text(&filter.links, must_have(strdup(link)));
	((struct choice *)choice)->exists |= is_last && filter_selects(link);
}

static void add_choice(struct comparer *comparer, const char *given)
{
	struct choice *choice = must_have(malloc(sizeof(*choice)));
	const char *normal = normalize(given);
	char resolved[PATH_MAX];

	*choice = (struct choice){ given, normal, .patterns = { normal } };
	filter.items = must_grow(filter.items, filter.count, sizeof(void *));
	filter.items[filter.count++] = choice;
	for (int side = BEFORE; side <= AFTER && pattern_is_anchored(normal); side++)
		choice->patterns[side] =
			lookup_resolve(&comparer->sides[side], given, resolved, note_link, choice)
				? must_have(strdup(resolved))
				: normal;
	choice->exists |= pattern_matches_any(choice->patterns, "/") && filter_selects("/");
	filter.unseen += !choice->exists;
}

void filter_prepare(struct comparer *comparer)
{
	FOR_EACH_TEXT (pattern, comparer->options.exclude)
		add_text(&filter.exclude, normalize(*pattern));
	FOR_EACH_TEXT (path, comparer->options.paths)
		add_choice(comparer, *path);
}

static bool is_chosen(const char *path)
{
	FOR_EACH_IN (choice, &filter)
		if (pattern_matches_any(choice->patterns, path))
			return true;
	FOR_EACH_TEXT (link, filter.links)
		if (strcmp(*link, path) == 0)
			return true;
	return !filter.count;
}

bool filter_selects(const char *path)
{
	return is_chosen(path) && !pattern_matches_any(filter.exclude, path);
}

bool filter_may_select_below(const char *path)
{
	if (pattern_matches_any(filter.exclude, path))
		return false;
	FOR_EACH_IN (choice, &filter)
		FOR_EACH_TEXT (pattern, choice->patterns)
			if (pattern_may_match_below(*pattern, path))
				return true;
	FOR_EACH_TEXT (link, filter.links)
		if (path_is_within(*link, path))
			return true;
	return !filter.count;
}

const char *filter_only_path(void)
{
	return filter.count == 1 ? filter.items[0]->normal : "";
}

void filter_note_name(const char *directory, const char *name, size_t length)
{
	char path[PATH_MAX];

	if (!filter.unseen)
		return;
	snprintf(path, sizeof(path), "%s/%.*s", directory[1] ? directory : "", (int)length, name);
	FOR_EACH_IN (choice, &filter)
		if (!choice->exists && pattern_matches_any(choice->patterns, path) &&
		    filter_selects(path)) {
			choice->exists = true;
			filter.unseen--;
		}
}

/* Returns the mount point that CHOICE is at or below, or NULL. */
static const char *find_mount(struct side *side, const char *const *mounts,
			      const struct choice *choice)
{
	char resolved[PATH_MAX];

	FOR_EACH_TEXT (mount, mounts) {
		if (!lookup_resolve(side, *mount, resolved, NULL, NULL))
			continue;
		FOR_EACH_TEXT (pattern, choice->patterns)
			if (path_is_within(*pattern, resolved) || path_is_within(*pattern, *mount))
				return *mount;
	}
	return NULL;
}

/* Returns whether it is on a volume. */
static bool report_choice(struct comparer *comparer, const struct choice *choice)
{
	const struct comparer_options *options = &comparer->options;
	const char *volume = find_mount(&comparer->sides[AFTER], options->volumes, choice);
	const char *memory = find_mount(&comparer->sides[AFTER], options->memory_mounts, choice);

	if (volume)
		send_bad_path("%s is on the volume at %s, and a diff shows only the root's disk",
			      choice->given, volume);
	else if (memory)
		send_bad_path("%s is in the guest's memory, as all of %s is, and a diff shows only "
			      "the root's disk",
			      choice->given, memory);
	else if (!choice->exists && !parent_has_gap())
		send_bad_path("%s exists on neither side of the diff%s", choice->given,
			      filter.exclude ? ", or is excluded" : "");
	return volume;
}

void filter_report(struct comparer *comparer, bool has_walked)
{
	struct side *after = &comparer->sides[AFTER];
	char resolved[PATH_MAX];
	bool has_named_volume = false;

	if (!has_walked) {
		if (comparer->options.paths && !parent_has_gap())
			send_bad_path(
				"the root is not read as ext4, so a diff knows none of its paths");
		return;
	}
	FOR_EACH_IN (choice, &filter)
		has_named_volume |= report_choice(comparer, choice);
	FOR_EACH_TEXT (volume, comparer->options.writable_volumes)
		if (!has_named_volume && lookup_resolve(after, *volume, resolved, NULL, NULL) &&
		    filter_may_select_below(resolved))
			send_warning("the volume at %s is not in the diff", *volume);
	FOR_EACH_TEXT (pattern, filter.exclude)
		if (pattern_is_anchored(*pattern) &&
		    lookup_resolve(&comparer->sides[BEFORE], *pattern, resolved, NULL, NULL) &&
		    filter_selects(resolved))
			send_warning("`--exclude` follows no link, so %s does not exclude %.500s",
				     *pattern, resolved);
}
