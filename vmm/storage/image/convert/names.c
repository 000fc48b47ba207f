#include "names.h"

#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "inode.h"
#include "text.h"

#define IMPLIED_MODE 0755 /* of a directory that no entry describes */
#define MAX_DEPTH (PATH_MAX / 2)
#define MAX_LINKS 255 /* on one path, as in containerd */

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The keys of the search trees are the `text` members of the names. */
static struct name *name_at(const void *node)
{
	return CONTAINER_OF(*(char *const *)node, struct name, text);
}

struct name *names_child(const struct name *directory, const char *text)
{
	const void *node = tfind(text, &directory->children, compare);

	return node ? name_at(node) : NULL;
}

static struct name *make_name(const char *text, struct name description)
{
	struct name *name = malloc(sizeof(*name) + strlen(text) + 1);

	if (name) {
		*name = description;
		memcpy(name->text, text, strlen(text) + 1);
	}
	return name;
}

struct name *names_add(struct names *names, struct name *directory, const char *text, uint8_t type,
		       ext2_ino_t inode, struct error *err)
{
	if (strlen(text) > EXT2_NAME_LEN || directory->depth == MAX_DEPTH) {
		error_set(err, 0, "a name may have %d bytes, and be %d directories deep",
			  EXT2_NAME_LEN, MAX_DEPTH);
		return NULL;
	}
	struct name *name = make_name(text, (struct name){ .parent = directory,
							   .inode = inode,
							   .depth = directory->depth + 1,
							   .type = type });
	if (!name || !tsearch(name->text, &directory->children, compare)) {
		error_set(err, 0, "out of memory");
		return NULL;
	}
	for (struct name *up = name; up && up->layer != names->layer; up = up->parent)
		up->layer = names->layer;
	return name;
}

static int write_plain_directory(struct ext4 *ext4, mode_t mode, ext2_ino_t *number,
				 struct error *err)
{
	struct archive_entry *entry = archive_entry_new();

	if (!entry)
		return fail(err, "out of memory");
	archive_entry_set_mode(entry, S_IFDIR | mode);
	int result = inode_write(ext4, entry, number, err);
	archive_entry_free(entry);
	return result;
}

struct name *names_add_directory(struct names *names, struct name *directory, const char *text,
				 mode_t mode, struct error *err)
{
	ext2_ino_t number = 0;

	return write_plain_directory(names->ext4, mode, &number, err) < 0
		       ? NULL
		       : names_add(names, directory, text, EXT2_FT_DIR, number, err);
}

int names_begin(struct names *names, struct ext4 *ext4, struct error *err)
{
	*names = (struct names){
		.ext4 = ext4,
		.root = make_name("", (struct name){ .inode = EXT2_ROOT_INO, .type = EXT2_FT_DIR }),
	};
	return names->root ? write_plain_directory(ext4, IMPLIED_MODE, &names->root->inode, err)
			   : fail(err, "out of memory");
}

struct search {
	struct names *names;
	struct name *at;
	unsigned links;
	char missing[PATH_MAX]; /* the rest of the path below AT, with a slash before each part */
};

static int descend(struct search *search, const char *path, bool follows_last, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion) */
static int follow(struct search *search, const struct name *link, struct error *err)
{
	char target[PATH_MAX];

	if (++search->links > MAX_LINKS)
		return fail(err, "it leads through a loop of symbolic links at %s", link->text);
	if (ext4_check(inode_read_target(search->names->ext4->fs, link->inode, target), err) < 0)
		return -1;
	if (target[0] == '/')
		search->at = search->names->root;
	return descend(search, target, true, err);
}

static void climb(struct search *search)
{
	char *last = strrchr(search->missing, '/');

	if (last)
		*last = '\0';
	else if (search->at->parent)
		search->at = search->at->parent;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int descend(struct search *search, const char *path, bool follows_last, struct error *err)
{
	AUTO_FREE char *copy = strdup(path);
	char *rest = copy;

	if (!copy)
		return fail(err, "out of memory");
	for (const char *part; (part = strsep(&rest, "/"));) {
		struct name *child = search->missing[0] ? NULL : names_child(search->at, part);

		if (!part[0] || strcmp(part, ".") == 0)
			continue;
		if (strcmp(part, "..") == 0) {
			climb(search);
		} else if (!child) {
			if (!text_append(search->missing, sizeof(search->missing), "/%s", part))
				return fail(err, "it leads to a path of over %d bytes",
					    PATH_MAX - 1);
		} else if (child->type != EXT2_FT_SYMLINK || (!rest && !follows_last)) {
			search->at = child;
		} else if (follow(search, child, err) < 0) {
			return -1;
		}
	}
	return 0;
}

int names_find(struct names *names, const char *path, bool follows_last, struct name **found,
	       struct error *err)
{
	struct search search = { .names = names, .at = names->root };

	if (descend(&search, path, follows_last, err) < 0)
		return -1;
	*found = search.missing[0] ? NULL : search.at;
	return 0;
}

static struct name *replace_with_directory(struct names *names, struct name *file,
					   struct error *err)
{
	struct name *parent = file->parent;
	char text[EXT2_NAME_LEN + 1];

	snprintf(text, sizeof(text), "%s", file->text);
	return names_remove(names, file, err) < 0
		       ? NULL
		       : names_add_directory(names, parent, text, IMPLIED_MODE, err);
}

int names_make_directories(struct names *names, const char *path, struct name **found,
			   struct error *err)
{
	struct search search = { .names = names, .at = names->root };
	char *rest = search.missing;

	*found = NULL;
	if (descend(&search, path, true, err) < 0)
		return -1;
	struct name *at = search.at;
	if (at->type != EXT2_FT_DIR) {
		if (at->layer == names->layer || search.links)
			return 0;
		at = replace_with_directory(names, at, err);
	}
	for (const char *part; at && (part = strsep(&rest, "/"));)
		if (part[0])
			at = names_add_directory(names, at, part, IMPLIED_MODE, err);
	*found = at;
	return at ? 0 : -1;
}

struct listing {
	struct name **items;
	size_t count;
};

static void list_one(const void *node, VISIT visit, void *context)
{
	struct listing *listing = context;

	if (visit != postorder && visit != leaf)
		return;
	if (listing->items)
		listing->items[listing->count] = name_at(node);
	listing->count++;
}

struct name **names_list(const struct name *directory, size_t *count, struct error *err)
{
	struct listing counted = { 0 };

	twalk_r(directory->children, list_one, &counted);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression) */
	struct listing listing = { calloc(counted.count + 1, sizeof(*listing.items)), 0 };
	if (listing.items)
		twalk_r(directory->children, list_one, &listing);
	else
		error_set(err, 0, "out of memory");
	*count = listing.count;
	return listing.items;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int names_remove(struct names *names, struct name *name, struct error *err)
{
	while (name->children)
		if (names_remove(names, name_at(name->children), err) < 0)
			return -1;
	int result = inode_drop_link(names->ext4, name->inode, err);
	tdelete(name->text, &name->parent->children, compare);
	free(name);
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int names_sweep(struct names *names, struct name *directory, struct error *err)
{
	size_t count;

	if (directory->swept == names->layer)
		return 0;
	directory->swept = names->layer;
	AUTO_FREE struct name **children = names_list(directory, &count, err);
	for (size_t i = 0; i < count; i++)
		if ((children[i]->layer == names->layer
			     ? names_sweep(names, children[i], err)
			     : names_remove(names, children[i], err)) < 0)
			return -1;
	return children ? 0 : -1;
}
