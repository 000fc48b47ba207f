#include "root.h"

#include <string.h>
#include <sys/stat.h>

#include "directories.h"
#include "inode.h"
#include "text.h"

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

struct path {
	char text[PATH_MAX];
	const char *directory, *last; /* the last is "" for the root */
};

int root_begin(struct root *root, int fd, uint64_t limit_bytes, struct error *err)
{
	*root = (struct root){ .limit_bytes = limit_bytes };
	if (ext4_create(&root->ext4, fd, limit_bytes, err) < 0 ||
	    names_begin(&root->names, &root->ext4, err) < 0)
		return -1;
	root_next_layer(root);
	return 0;
}

void root_next_layer(struct root *root)
{
	root->names.layer++;
}

int root_check_limit(const struct root *root, uint64_t bytes, struct error *err)
{
	if (range_fits(root->spent_bytes, bytes, root->limit_bytes))
		return 0;
	return fail(err, "the image is too large; the limit is %luM unpacked (see `--max-size`)",
		    root->limit_bytes / MIB);
}

int root_spend(struct root *root, uint64_t bytes, struct error *err)
{
	if (root_check_limit(root, bytes, err) < 0)
		return -1;
	root->spent_bytes += bytes;
	return 0;
}

/* Drops a leading slash, and lets ".." cancel the part before it, if there is one. */
static int tidy(const char *given, struct path *path, struct error *err)
{
	char *out = path->text;

	if (!given)
		return fail(err, "its path is missing");
	for (size_t size; *given; given += size + (given[size] == '/')) {
		size = strcspn(given, "/");
		if (size == 2 && text_after(given, "..")) {
			out = memrchr(path->text, '/', (size_t)(out - path->text)) ?: path->text;
		} else if (size > 1 || (size && *given != '.')) {
			if (out > path->text)
				*out++ = '/';
			if (size >= (size_t)(path->text + sizeof(path->text) - out))
				return fail(err, "its path has over %d bytes", PATH_MAX - 1);
			out = mempcpy(out, given, size);
		}
	}
	*out = '\0';
	return 0;
}

static int split(const char *given, struct path *path, struct error *err)
{
	if (tidy(given, path, err) < 0)
		return -1;
	char *slash = strrchr(path->text, '/');
	path->directory = slash ? path->text : "";
	path->last = slash ? slash + 1 : path->text;
	if (slash)
		*slash = '\0';
	return 0;
}

static uint8_t type_of(mode_t mode)
{
	static const mode_t modes[] = {
		[EXT2_FT_REG_FILE] = S_IFREG, [EXT2_FT_DIR] = S_IFDIR,	[EXT2_FT_CHRDEV] = S_IFCHR,
		[EXT2_FT_BLKDEV] = S_IFBLK,   [EXT2_FT_FIFO] = S_IFIFO, [EXT2_FT_SOCK] = S_IFSOCK,
		[EXT2_FT_SYMLINK] = S_IFLNK,
	};

	FOR_EACH (known, modes)
		if (*known == (mode & S_IFMT))
			return (uint8_t)(known - modes);
	return EXT2_FT_UNKNOWN;
}

/* For a hard link, sets the inode and the type that the new name will have. */
static int link_to(struct root *root, struct archive_entry *entry, struct name *made,
		   struct error *err)
{
	const char *given = archive_entry_hardlink(entry);
	struct name *target;

	if (names_find(&root->names, given, false, &target, err) < 0)
		return fail_within(err, "it is a hard link to %s, and ", given);
	if (!target || target->type == EXT2_FT_DIR)
		return fail(err, "it is a hard link to %s, which is %s", given,
			    target ? "a directory" : "not in the image");
	made->inode = target->inode;
	made->type = target->type;
	return inode_add_link(&root->ext4, target->inode, entry, err);
}

static int fill_file(struct root *root, struct archive_entry *entry, ext2_ino_t number,
		     root_fill_fn *fill, void *context, struct error *err)
{
	uint64_t size = (uint64_t)archive_entry_size(entry);
	struct contents contents;

	if (size > CONTENTS_MAX_BYTES)
		return fail(err, "it is larger than a file of ext4 can be");
	if ((!archive_entry_sparse_count(entry) && root_check_limit(root, size, err) < 0) ||
	    contents_begin(&contents, &root->ext4, number, err) < 0 ||
	    fill(context, &contents, err) < 0)
		return -1;
	return contents_end(&contents, size, err);
}

/* Counts an entry against the limits, as one block. Directories that are only implied count too. */
static int count_entry(struct root *root, struct error *err)
{
	uint64_t count = MAX(root->entries + 1, root->ext4.next_inode - EXT2_GOOD_OLD_FIRST_INO);
	uint64_t more = count - root->entries;

	root->entries = count;
	if (count > EXT4_MAX_NAMES)
		return fail(err, "the image has too many files; the limit is %d", EXT4_MAX_NAMES);
	return root_spend(root, more * EXT4_BLOCK_BYTES, err);
}

static int describe_again(struct root *root, struct name *directory, struct archive_entry *entry,
			  struct error *err)
{
	for (struct name *up = directory; up; up = up->parent)
		up->layer = root->names.layer;
	return inode_write(&root->ext4, entry, &directory->inode, err);
}

int root_add(struct root *root, struct archive_entry *entry, root_fill_fn *fill, void *context,
	     struct error *err)
{
	const char *link = archive_entry_hardlink(entry);
	struct name *directory, made = { .type = type_of(archive_entry_mode(entry)) };
	struct path path;

	if (count_entry(root, err) < 0 || split(archive_entry_pathname(entry), &path, err) < 0 ||
	    names_make_directories(&root->names, path.directory, &directory, err) < 0)
		return -1;
	if (!directory)
		return fail(err, "it leads through a file that is no directory");
	struct name *old = path.last[0] ? names_child(directory, path.last) : directory;
	if (old && old->type == EXT2_FT_DIR && made.type == EXT2_FT_DIR && !link)
		return describe_again(root, old, entry, err);
	if (old == directory)
		return fail(err, "the root must be a directory");
	if (!link && made.type == EXT2_FT_UNKNOWN)
		return fail(err, "it is no kind of file that Linux has");
	if ((link ? link_to(root, entry, &made, err)
		  : inode_write(&root->ext4, entry, &made.inode, err)) < 0 ||
	    (old && names_remove(&root->names, old, err) < 0) ||
	    !names_add(&root->names, directory, path.last, made.type, made.inode, err))
		return -1;
	return link || made.type != EXT2_FT_REG_FILE
		       ? 0
		       : fill_file(root, entry, made.inode, fill, context, err);
}

/* A whiteout hides only what earlier layers have, wherever it stands in its own. */
int root_hide(struct root *root, struct archive_entry *entry, struct error *err)
{
	struct names *names = &root->names;
	struct name *directory;
	struct path path;

	if (split(archive_entry_pathname(entry), &path, err) < 0)
		return -1;
	const char *hidden = text_after(path.last, WHITEOUT);
	bool is_opaque = strcmp(path.last, OPAQUE) == 0;
	if (!hidden)
		return strcmp(path.last, "") == 0;
	if (count_entry(root, err) < 0 ||
	    names_make_directories(names, path.directory, &directory, err) < 0)
		return -1;
	struct name *name = is_opaque || !directory ? directory : names_child(directory, hidden);
	if (!name)
		return 1;
	bool stays = is_opaque || name->layer == names->layer;
	return (stays ? names_sweep : names_remove)(names, name, err) < 0 ? -1 : 1;
}

int root_finish(struct root *root, struct error *err)
{
	return directories_write(&root->names, err) < 0 ? -1 : ext4_finish(&root->ext4, err);
}
