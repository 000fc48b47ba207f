/* A change is the agent's only if it is, to the byte, one that the agent would have made. */
#include <string.h>

#include "change.h"
#include "furnishings.h"
#include "text.h"

#define MAX_BYTES (64 * KIB)

static bool is_plain(const struct file *file, mode_t mode)
{
	return file->mode == mode && !file->uid && !file->gid && !file->attribute_count &&
	       !file->capabilities.name;
}

static bool is_our_directory(const struct comparer_terms *terms, const char *path)
{
	static const char *const always[] = { FURNISHED_MOUNT_POINTS, "/etc" };

	FOR_EACH (directory, always)
		if (strcmp(*directory, path) == 0)
			return true;
	FOR_EACH_TEXT (directory, terms->directories)
		if (filter_is_within(*directory, path))
			return true;
	return false;
}

static bool holds(const struct file *file, const char *text)
{
	AUTO_FREE char *contents = file->size == strlen(text) ? contents_load(file) : NULL;

	return contents && memcmp(contents, text, file->size) == 0;
}

static bool is_our_hosts(const struct change *change)
{
	static char expected[MAX_BYTES];
	const char *hostname = change->comparer->terms.hostname;
	const struct file *before = change->before;
	bool was_there = before && before->size;
	AUTO_FREE char *old = was_there && before->size < MAX_BYTES ? contents_load(before) : NULL;

	if (was_there && (!old || strlen(old) != before->size))
		return false;
	snprintf(expected, sizeof(expected), "%s", old ?: FURNISHED_HOSTS_TEXT);
	return holds(change->after, expected) ||
	       (hostname &&
		text_append(expected, sizeof(expected), "%s" FURNISHED_HOSTS_LINE,
			    expected[strlen(expected) - 1] == '\n' ? "" : "\n", hostname) &&
		holds(change->after, expected));
}

/* One that was there keeps all but its contents. */
static bool is_written(const struct change *change, const char *path, mode_t mode)
{
	return strcmp(change->path, path) == 0 &&
	       (change->before ? change->differs == BIT(ASPECT_CONTENT)
			       : is_plain(change->after, S_IFREG | mode));
}

bool change_is_ours(const struct change *change)
{
	const struct comparer_terms *terms = &change->comparer->terms;
	char line[64] = "";

	if (!change->after)
		return false;
	if (is_written(change, FURNISHED_HOSTS, 0644))
		return is_our_hosts(change);
	if (is_written(change, FURNISHED_MACHINE_ID, 0444))
		return terms->machine_id &&
		       text_append(line, sizeof(line), "%s\n", terms->machine_id) &&
		       holds(change->after, line);
	if (is_written(change, FURNISHED_RESOLVER, 0644))
		return terms->has_gateway && !change->before && !change->after->size;
	return !change->before && is_plain(change->after, S_IFDIR | 0755) &&
	       is_our_directory(terms, change->path);
}
