#include "disk.h"

#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "inode.h"
#include "text.h"

struct walk {
	struct root *root;
	ext2_filsys fs;
	struct archive_entry *entry;
	void *linked; /* for tsearch(): the first name of each file with hard links */
	char path[PATH_MAX];
	struct error *err;
	bool failed;

	/* These describe the file that is being copied. */
	ext2_ino_t number;
	ext2_file_t file;
	struct contents *contents;
};

struct first_name {
	ext2_ino_t number;
	char path[];
};

static int check(errcode_t code, struct error *err)
{
	return code ? fail_ext4(err, code, "the file system is damaged") : 0;
}

static int copy_block(struct walk *walk, uint64_t index)
{
	static char block[EXT2_MAX_BLOCK_SIZE];
	uint64_t offset = index * walk->fs->blocksize;
	unsigned size = 0;

	if (root_spend(walk->root, walk->fs->blocksize, walk->err) < 0 ||
	    check(ext2fs_file_llseek(walk->file, offset, EXT2_SEEK_SET, NULL)
			  ?: ext2fs_file_read(walk->file, block, walk->fs->blocksize, &size),
		  walk->err) < 0)
		return -1;
	/* For inline data, libext2fs returns the whole inline area, whatever the file's size. */
	size = (unsigned)MIN(size, (uint64_t)archive_entry_size(walk->entry) - offset);
	return size ? contents_add(walk->contents, offset, block, size, walk->err) : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int visit_block(ext2_filsys fs, blk64_t *block, e2_blkcnt_t index, blk64_t holder, int place,
		       void *context)
{
	struct walk *walk = context;

	(void)fs, (void)block, (void)holder, (void)place;
	walk->failed = copy_block(walk, (uint64_t)index) < 0;
	return walk->failed ? BLOCK_ABORT : 0;
}

static int fill(void *context, struct contents *contents, struct error *err)
{
	struct walk *walk = context;

	walk->contents = contents;
	if (check(ext2fs_file_open(walk->fs, walk->number, 0, &walk->file), err) < 0)
		return -1;
	errcode_t code = ext2fs_block_iterate3(walk->fs, walk->number,
					       BLOCK_FLAG_READ_ONLY | BLOCK_FLAG_DATA_ONLY, NULL,
					       visit_block, walk);
	int result = code == EXT2_ET_INLINE_DATA_CANT_ITERATE ? copy_block(walk, 0)
		     : walk->failed			      ? -1
							      : check(code, err);
	ext2fs_file_close(walk->file);
	return result;
}

static int compare_numbers(const void *one, const void *other)
{
	const struct first_name *a = one, *b = other;

	return (a->number > b->number) - (a->number < b->number);
}

static int note_links(struct walk *walk)
{
	if (S_ISDIR(archive_entry_mode(walk->entry)) || archive_entry_nlink(walk->entry) < 2)
		return 0;
	struct first_name *name = malloc(sizeof(*name) + strlen(walk->path) + 1), **first;
	if (name) {
		name->number = walk->number;
		memcpy(name->path, walk->path, strlen(walk->path) + 1);
	}
	if (!name || !(first = tsearch(name, &walk->linked, compare_numbers)))
		return fail(walk->err, "out of memory");
	if (*first != name) {
		archive_entry_copy_hardlink(walk->entry, (*first)->path);
		free(name);
	}
	return 0;
}

static int copy(struct walk *walk, ext2_ino_t number);

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int visit_name(ext2_ino_t directory, int kind, struct ext2_dir_entry *entry, int offset,
		      int block_size, char *block, void *context) /* NOLINT: as above */
{
	struct walk *walk = context;
	size_t length = strlen(walk->path);

	(void)directory, (void)kind, (void)offset, (void)block_size, (void)block;
	if (ext2fs_dirent_name_len(entry) <= 2 &&
	    memcmp(entry->name, "..", (size_t)ext2fs_dirent_name_len(entry)) == 0)
		return 0;
	if (!text_append(walk->path, sizeof(walk->path), "/%.*s", ext2fs_dirent_name_len(entry),
			 entry->name))
		walk->failed = fail(walk->err, "its path has over %d bytes", PATH_MAX - 1);
	else
		walk->failed = copy(walk, entry->inode) < 0;
	if (walk->failed)
		return DIRENT_ABORT;
	walk->path[length] = '\0';
	return 0;
}

/*
 * A loop of directories cannot go on for ever: it hits the limit on a path's length, or on the
 * number of files.
 */
static int copy(struct walk *walk, ext2_ino_t number)
{
	struct archive_entry *entry = archive_entry_clear(walk->entry);

	walk->number = number;
	archive_entry_copy_pathname(entry, walk->path[0] ? walk->path : "/");
	if (check(inode_describe(walk->fs, number, entry), walk->err) < 0 || note_links(walk) < 0)
		return -1;
	/* Any file may be mostly holes, so its size is not checked against the limit in advance. */
	archive_entry_sparse_add_entry(entry, 0, 0);
	if (root_add(walk->root, entry, fill, walk, walk->err) < 0)
		return -1;
	if (!S_ISDIR(archive_entry_mode(entry)))
		return 0;
	errcode_t code = ext2fs_dir_iterate2(walk->fs, number, 0, NULL, visit_name, walk);
	return walk->failed ? -1 : check(code, walk->err);
}

int disk_add(struct root *root, const struct view *view, struct error *err)
{
	static struct walk walk;

	walk = (struct walk){ .root = root, .entry = archive_entry_new(), .err = err };
	if (!walk.entry)
		return fail(err, "out of memory");
	if (check(channel_open(view, &walk.fs), err) < 0)
		return -1;
	if (ext2fs_blocks_count(walk.fs->super) > view->size / walk.fs->blocksize)
		return fail(err, "it is truncated");
	if (ext2fs_has_feature_journal_needs_recovery(walk.fs->super))
		return fail(err, "the file system was not shut down cleanly");
	return copy(&walk, EXT2_ROOT_INO) < 0 ? fail_within(err, "at %.256s: ", walk.path) : 0;
}
