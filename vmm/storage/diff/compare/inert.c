#include "inert.h"

#include <search.h>
#include <string.h>

#include "filter.h"
#include "links.h"
#include "lookup.h"
#include "pattern.h"
#include "text.h"

#define OBJECT_ID_DIGITS 40
#define MAX_SEARCHED_NAMES 256 /* for a file in a directory that a link leads to */

static void *left_out; /* The paths that the patch leaves out, in a tree of tsearch(). */

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

void inert_note_left_out(const char *path)
{
	must_have(tsearch(must_have(strdup(path)), &left_out, compare_paths));
}

static bool comes_out(const char *path)
{
	return filter_selects(path) && !tfind(path, &left_out, compare_paths);
}

static bool is_export(const struct change *change)
{
	return change->comparer->options.format == COMPARER_EXPORT;
}

/* The host may have what either side has. */
static bool has_entry(void *context, const char *name)
{
	const struct change *directory = context;

	return lookup_name(directory->after, name) || lookup_name(directory->before, name);
}

static bool is_repository(const struct change *change)
{
	return git_is_repository(has_entry, (void *)change);
}

static enum git_role directory_role(struct change *directory);

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum git_role find_role(const struct change *change, mode_t mode)
{
	enum git_role parent = change->parent ? directory_role(change->parent) : GIT_OUTSIDE;
	AUTO_FREE char *path = must_have(strndup(change->path, change->path_length));

	return git_role_of(parent, basename(path), mode, S_ISDIR(mode) && is_repository(change));
}

/* It takes lookups, so it is found only for directories that hold a change, and once. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum git_role directory_role(struct change *directory)
{
	if (!directory->has_git_role)
		directory->git_role = find_role(directory, S_IFDIR);
	directory->has_git_role = true;
	return directory->git_role;
}

/*
 * Two patches, or two directories that -p2 makes one, could build a repository from parts that are
 * none. Each needs a HEAD that names a ref or an object.
 */
static bool is_git_head(const struct change *change)
{
	const struct file *file = change->after;
	char start[OBJECT_ID_DIGITS + 1] = "";

	if (!file_has_contents(file) || strcasecmp(basename(change->path), "HEAD") != 0)
		return false;
	contents_read(file, 0, start, MIN(file->size, OBJECT_ID_DIGITS));
	return strncmp(start, "ref", strlen("ref")) == 0 ||
	       strspn(start, "0123456789abcdefABCDEF") == OBJECT_ID_DIGITS;
}

/* An export may have a repository's data. `git apply` refuses a whole patch for any of it. */
static bool is_withheld_for_git(const struct change *change)
{
	enum git_role role = find_role(change, (change->after ?: change->before)->mode);

	if (role == GIT_OUTSIDE)
		return is_git_head(change);
	return role == GIT_CONTROL || !is_export(change);
}

/* One warning stands for all below a directory, and those come one after another. */
static bool is_first_warning_of(const struct change *top)
{
	static char last[PATH_MAX];

	if (strncmp(last, top->path, top->path_length) == 0 && !last[top->path_length])
		return false;
	snprintf(last, sizeof(last), "%.*s", (int)top->path_length, top->path);
	return true;
}

static void warn_of_repository(const struct change *change)
{
	const struct change *top = change;

	while (top->parent && top->parent->git_role != GIT_OUTSIDE)
		top = top->parent;
	if (is_first_warning_of(top))
		send_warning(
			"the %s at %.*s, as they could make Git run a program; see `--verbatim`",
			is_export(change) ? "export leaves out Git's control files"
					  : "patch leaves out Git's files",
			(int)top->path_length, top->path);
}

/*
 * How much of a link's path is the directory that it must stay in. If the user has not named one,
 * a patch may be applied with any -p, so that is then the link's own directory.
 */
static size_t find_top(const struct change *change, const char *path)
{
	const char *named = filter_only_path();
	size_t length = strlen(named);

	if (length && path_is_within(path, named) && path[length])
		return length;
	return is_export(change) ? 0 : (size_t)(strrchr(path, '/') - path);
}

struct link_tree {
	const struct change *link;
	size_t top_length;
};

struct file_search {
	struct side *side;
	char *path;
	unsigned names;
	bool is_found;
};

static void search_directory(struct file_search *search, const struct file *directory);

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int search_entry(struct ext2_dir_entry *entry, int offset, int block_size, char *block,
			void *context)
{
	struct file_search *search = context;
	size_t mark = strlen(search->path);
	const char *name = search->path + mark + 1;
	AUTO_CLOSE_FILE struct file file = { 0 };

	(void)offset, (void)block_size, (void)block;
	if (text_append(search->path, PATH_MAX, "/%.*s", ext2fs_dirent_name_len(entry),
			entry->name) &&
	    strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !git_is_dot_git(name) &&
	    !git_is_signature(name) && comes_out(search->path)) {
		file_open(&file, search->side, entry->inode);
		search->is_found = file_is(&file, S_IFREG);
	}
	if (++search->names < MAX_SEARCHED_NAMES && file_is(&file, S_IFDIR))
		search_directory(search, &file);
	search->path[mark] = '\0';
	return search->is_found || search->names >= MAX_SEARCHED_NAMES ? DIRENT_ABORT : 0;
}

static void search_directory(struct file_search *search, const struct file *directory)
{
	if (!is_repository(&(struct change){ .after = directory }))
		ext2fs_dir_iterate(search->side->fs, directory->number, 0, NULL, search_entry,
				   search);
}

/* A patch makes a directory only for a file in it. Otherwise that name may be any of the user's. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static bool is_made_by_patch(const struct file *directory, char path[PATH_MAX])
{
	struct file_search search = { directory->side, .path = path };

	search_directory(&search, directory);
	return search.is_found;
}

static enum link_entry look_up(void *context, const char *below_top, char target[PATH_MAX])
{
	const struct link_tree *tree = context;
	struct side *sides = tree->link->comparer->sides;
	AUTO_CLOSE_FILE struct file file = { 0 }, old = { 0 };
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%.*s%s%s", (int)tree->top_length, tree->link->path,
		     *below_top ? "/" : "", below_top) >= PATH_MAX ||
	    (*below_top && !comes_out(path)) || !lookup_open(&sides[AFTER], path, &file))
		return LINK_TO_NOTHING;
	if (file_is(&file, S_IFDIR)) {
		lookup_open(&sides[BEFORE], path, &old);
		if (is_repository(&(struct change){ .before = &old, .after = &file }))
			return LINK_TO_NOTHING;
		return is_export(tree->link) || !*below_top || file_is(&old, S_IFDIR) ||
				       is_made_by_patch(&file, path)
			       ? LINK_TO_DIRECTORY
			       : LINK_TO_SHARED_DIRECTORY;
	}
	if (!file_is(&file, S_IFLNK))
		return file_is(&file, S_IFREG) ? LINK_TO_FILE : LINK_TO_NOTHING;
	contents_read(&file, 0, target, file.size);
	target[file.size] = '\0';
	/* A link on the way that has a deeper top of its own may be left out for climbing. */
	return strstr(target, "..") && find_top(tree->link, path) > tree->top_length
		       ? LINK_TO_NOTHING
		       : LINK_TO_LINK;
}

static bool is_withheld_as_link(const struct change *change)
{
	struct link_tree tree = { change, find_top(change, change->path) };

	if (link_stays_inside(change->path + tree.top_length + 1, look_up, &tree))
		return false;
	AUTO_FREE char *target = contents_load(change->after);
	send_warning("the %s leaves out the link %.500s -> %.500s, which does not resolve inside "
		     "%.*s; see `--verbatim`",
		     is_export(change) ? "export" : "patch", change->path, target,
		     (int)MIN(tree.top_length, 500) ?: 1, change->path);
	return true;
}

/* GNU patch removes a link last, so until then it writes to wherever that leads. */
static bool is_withheld_below_old_link(const struct change *change)
{
	const struct change *above = change->parent;

	while (above && !file_is(above->before, S_IFLNK))
		above = above->parent;
	if (!above || is_export(change))
		return false;
	if (is_first_warning_of(above))
		send_warning("the patch leaves out what is in %.*s, which was a link that patch(1) "
			     "would write through; see `--verbatim`",
			     (int)above->path_length, above->path);
	return true;
}

const char *inert_judge(const struct change *change)
{
	if (change->comparer->options.verbatim)
		return NULL;
	if (is_withheld_for_git(change)) {
		warn_of_repository(change);
		return "one of Git's files";
	}
	if (is_withheld_below_old_link(change))
		return "below what was a link";
	return inert_judge_link(change);
}

const char *inert_judge_link(const struct change *change)
{
	return !change->comparer->options.verbatim && file_is(change->after, S_IFLNK) &&
			       is_withheld_as_link(change)
		       ? "a link that does not resolve inside"
		       : NULL;
}
