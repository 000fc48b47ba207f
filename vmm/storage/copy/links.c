#include "links.h"

#include <string.h>

#include "git_files.h"
#include "text.h"

#define MAX_LINKS 40  /* as in Linux */
#define MAX_NAMES 512 /* bounds the work that one link can ask for */

struct walk {
	link_lookup *lookup;
	void *context;
	unsigned links, names;
	char path[PATH_MAX]; /* where it has got to; only the last name can be a link */
};

static bool go_up(struct walk *walk)
{
	char *slash = strrchr(walk->path, '/');

	if (!walk->path[0])
		return false;
	*(slash ?: walk->path) = '\0';
	return true;
}

static bool is_directory(enum link_entry entry)
{
	return entry == LINK_TO_DIRECTORY || entry == LINK_TO_SHARED_DIRECTORY;
}

/* Follows the walk's path, if that is a link, and returns what is at the end. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum link_entry resolve(struct walk *walk)
{
	char target[PATH_MAX], *rest = target;
	enum link_entry entry = walk->lookup(walk->context, walk->path, target);
	bool has_descended = false;

	if (entry != LINK_TO_LINK)
		return entry;
	if (++walk->links > MAX_LINKS || !target[0] || target[0] == '/' || !go_up(walk))
		return LINK_TO_NOTHING;
	entry = LINK_TO_DIRECTORY;
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (!is_directory(entry) || ++walk->names > MAX_NAMES || git_is_dot_git(name))
			return LINK_TO_NOTHING;
		if (!strcmp(name, "..")) {
			if (has_descended || !go_up(walk))
				return LINK_TO_NOTHING;
		} else if (name[0] && strcmp(name, ".") != 0) {
			has_descended = true;
			if (!text_append(walk->path, sizeof(walk->path), "%s%s",
					 walk->path[0] ? "/" : "", name))
				return LINK_TO_NOTHING;
		}
		entry = resolve(walk);
	}
	return entry == LINK_TO_SHARED_DIRECTORY ? LINK_TO_NOTHING : entry;
}

bool link_stays_inside(const char *path, link_lookup *lookup, void *context)
{
	struct walk walk = { .lookup = lookup, .context = context };

	if (!text_append(walk.path, sizeof(walk.path), "%s", path))
		return false;
	enum link_entry entry = resolve(&walk);
	return entry == LINK_TO_FILE || entry == LINK_TO_DIRECTORY;
}
