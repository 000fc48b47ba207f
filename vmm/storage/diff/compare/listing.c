#include "listing.h"

#include <string.h>

#include "filter.h"

struct reading {
	struct listing *listing;
	struct comparer *comparer;
	const struct file *directory;
	const char *path;
	bool is_for_both;
};

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int add_name(ext2_ino_t directory, int kind, struct ext2_dir_entry *entry, int offset,
		    int block_size, char *block, void *context) /* NOLINT: as above */
{
	const struct reading *reading = context;
	const struct side *side = reading->directory->side;
	struct listing *listing = reading->listing;
	size_t length = (size_t)ext2fs_dirent_name_len(entry);

	(void)directory, (void)kind, (void)offset, (void)block_size, (void)block;
	if (length && length <= 2 && memcmp(entry->name, "..", length) == 0)
		return 0;
	filter_note_name(reading->path, entry->name, length);
	if (reading->is_for_both && unchanged_has_inode(reading->comparer, entry->inode))
		return 0;
	if (!length || memchr(entry->name, '/', length) || memchr(entry->name, '\0', length)) {
		send_damage(side, reading->path, EXT2_ET_DIR_CORRUPTED);
		return 0;
	}
	struct name name = { .text = must_have(strndup(entry->name, length)) };
	name.numbers[BEFORE] = name.numbers[AFTER] = reading->is_for_both ? entry->inode : 0;
	name.numbers[side->is_after] = entry->inode;
	listing->names = must_grow(listing->names, listing->count, sizeof(name));
	listing->names[listing->count++] = name;
	return 0;
}

/* A directory that has two names could be its own parent, or make the walk exponential. */
static errcode_t enter(const struct file *directory)
{
	struct side *side = directory->side;

	side->listed_bytes += MIN(directory->size, side->view.size);
	if (bit_test(side->entered, directory->number) || side->listed_bytes > side->view.size)
		return EXT2_ET_FILESYSTEM_CORRUPTED;
	bit_set(side->entered, directory->number);
	return 0;
}

/* Returns whether all its names are known. */
static bool read_side(struct reading *reading, const struct file *directory)
{
	if (!file_is(directory, S_IFDIR))
		return !directory || !directory->damage;
	reading->directory = directory;
	errcode_t code = enter(directory)
				 ?: ext2fs_dir_iterate2(directory->side->fs, directory->number, 0,
							NULL, add_name, reading);
	if (code)
		send_damage(directory->side, reading->path, code);
	return !code;
}

static int compare_names(const void *one, const void *other)
{
	const struct name *a = one, *b = other;

	return strcmp(a->text, b->text) ?: !a->numbers[BEFORE] - !b->numbers[BEFORE];
}

/* Merges a name's entries from the two sides. A name that one side has twice stays twice. */
static void pair_up(const struct reading *reading, const bool is_known[SIDE_COUNT])
{
	struct listing *listing = reading->listing;
	struct name *kept = listing->names, *end = kept + listing->count;

	for (struct name *next = listing->names; next < end;) {
		struct name name = *next++;
		ext2_ino_t *numbers = name.numbers;

		if (!numbers[AFTER] && next < end && !next->numbers[BEFORE] &&
		    strcmp(next->text, name.text) == 0) {
			numbers[AFTER] = next->numbers[AFTER];
			free(next++->text);
		}
		if (next < end && strcmp(next->text, name.text) == 0)
			send_damage(&reading->comparer->sides[!next->numbers[BEFORE]],
				    reading->path, EXT2_ET_DIR_EXISTS);
		if ((!numbers[BEFORE] && !is_known[BEFORE]) ||
		    (!numbers[AFTER] && !is_known[AFTER]) ||
		    (numbers[BEFORE] == numbers[AFTER] &&
		     unchanged_has_inode(reading->comparer, numbers[AFTER])))
			free(name.text);
		else
			*kept++ = name;
	}
	listing->count = (size_t)(kept - listing->names);
}

void listing_read(struct listing *listing, struct comparer *comparer,
		  const struct file *const directories[SIDE_COUNT], const char *path)
{
	const struct file *before = directories[BEFORE], *after = directories[AFTER];
	struct reading reading = { listing, comparer, .path = path };
	bool is_known[SIDE_COUNT] = { true, true };

	*listing = (struct listing){ 0 };
	reading.is_for_both = file_is(before, S_IFDIR) && file_is(after, S_IFDIR) &&
			      contents_are_shared(before, after);
	if (!reading.is_for_both)
		is_known[BEFORE] = read_side(&reading, before);
	is_known[AFTER] = read_side(&reading, after);
	if (!listing->count)
		return;
	qsort(listing->names, listing->count, sizeof(*listing->names), compare_names);
	pair_up(&reading, is_known);
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->names[i].text);
	free(listing->names);
}
