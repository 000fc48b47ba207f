/* Walks both file systems in the order of their paths, and gives each change to a format. */
#include <limits.h>
#include <string.h>

#include "change.h"
#include "filter.h"
#include "listing.h"

struct walk {
	struct comparer *comparer;
	const struct format *format;
	struct change *directory; /* the one that it is in */
	char path[PATH_MAX];	  /* empty for the root */
};

static uint64_t find_differences(const struct file *old, const struct file *new)
{
	if (old->damage || new->damage)
		return old->damage != new->damage ? BIT(ASPECT_TYPE) : 0;
	bool is_same_type = file_is(old, new->mode &S_IFMT);
	bool is_edited = is_same_type && file_has_contents(new) && !contents_are_equal(old, new);
	const bool differs[ASPECT_COUNT] = {
		[ASPECT_TYPE] = !is_same_type,
		[ASPECT_CONTENT] = is_edited && S_ISREG(new->mode),
		[ASPECT_TARGET] = is_edited && S_ISLNK(new->mode),
		[ASPECT_DEVICE] =
			is_same_type && (old->major != new->major || old->minor != new->minor),
		[ASPECT_MODE] = (old->mode ^ new->mode) & ALLPERMS,
		[ASPECT_OWNER] = old->uid != new->uid || old->gid != new->gid,
		[ASPECT_XATTRS] =
			old->attributes.count != new->attributes.count ||
			!attributes_are_equal(old->attributes.items, new->attributes.items,
					      new->attributes.count),
		[ASPECT_CAPABILITIES] = !attributes_are_equal(&old->attributes.capabilities,
							      &new->attributes.capabilities, 1),
	};
	uint64_t bits = 0;

	for (int aspect = 0; aspect < ASPECT_COUNT; aspect++)
		bits |= differs[aspect] ? BIT(aspect) : 0;
	return bits;
}

/* FILES are zero, and must be closed. */
static struct change examine(struct walk *walk, const ext2_ino_t *numbers, struct file *files)
{
	struct comparer *comparer = walk->comparer;
	const char *path = walk->path[0] ? walk->path : "/";
	struct change change = { comparer,
				 walk->directory,
				 path,
				 strlen(path),
				 .before = numbers[BEFORE] ? &files[BEFORE] : NULL,
				 .after = numbers[AFTER] ? &files[AFTER] : NULL };

	for (int side = BEFORE; side <= AFTER; side++)
		if (numbers[side])
			file_open(&files[side], &comparer->sides[side], numbers[side]);
	if (!filter_selects(change.path))
		return change;
	if (change.before && change.after)
		change.differs = find_differences(change.before, change.after);
	change.is_listed = change.differs || !change.before || !change.after;
	change.is_ours = change.is_listed && change_is_ours(&change);
	change.is_listed &= !change.is_ours || walk->format->shows_ours;
	return change;
}

static void close_files(struct file (*files)[SIDE_COUNT])
{
	FOR_EACH (file, *files)
		file_close(file);
}

#define AUTO_CLOSE_FILES __attribute__((cleanup(close_files)))

/* Returns whether there may be anything below it. */
static bool visit(struct walk *walk, const ext2_ino_t *numbers)
{
	bool goes_below = filter_may_select_below(walk->path);
	AUTO_CLOSE_FILES struct file files[SIDE_COUNT] = { 0 };

	if (!goes_below && !filter_selects(walk->path))
		return false;
	struct change change = examine(walk, numbers, files);
	FOR_EACH (file, files)
		if (file->damage)
			send_damage(file->side, change.path, file->damage);
	if (change.is_listed)
		walk->format->write(&change);
	return goes_below && (file_is(change.before, S_IFDIR) || file_is(change.after, S_IFDIR));
}

static bool step_into(struct walk *walk, size_t length, const char *name)
{
	return (size_t)snprintf(walk->path + length, PATH_MAX - length, "/%s", name) <
	       PATH_MAX - length;
}

/* Whether all below DIRECTORY comes before NAME, which is not before DIRECTORY itself. */
static bool is_due(const char *directory, const char *name)
{
	size_t length = strlen(directory);

	return strncmp(directory, name, length) != 0 || (uint8_t)name[length] > '/' ||
	       !name[length];
}

static void descend(struct walk *walk, const ext2_ino_t *numbers);

/* As paths sort, "a.b" comes between "a" and "a/b". So a directory's turn may have to wait. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void visit_all(struct walk *walk, const struct listing *listing)
{
	AUTO_FREE size_t *waiting = must_have(calloc(listing->count + 1, sizeof(*waiting)));
	size_t length = strlen(walk->path), count = 0;

	for (size_t i = 0; i < listing->count || count;) {
		const struct name *last = count ? &listing->names[waiting[count - 1]] : NULL;

		if (last && (i == listing->count || is_due(last->text, listing->names[i].text))) {
			count--;
			step_into(walk, length, last->text);
			descend(walk, last->numbers);
		} else if (!step_into(walk, length, listing->names[i++].text)) {
			send_gap("a path has over %d bytes: %.200s...", PATH_MAX - 1, walk->path);
		} else if (visit(walk, listing->names[i - 1].numbers)) {
			waiting[count++] = i - 1;
		}
	}
	walk->path[length] = '\0';
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void descend(struct walk *walk, const ext2_ino_t *numbers)
{
	AUTO_CLOSE_FILES struct file files[SIDE_COUNT] = { 0 };
	struct change change = examine(walk, numbers, files);
	AUTO_FREE_LISTING struct listing listing;

	listing_read(&listing, walk->comparer,
		     (const struct file *[]){ change.before, change.after }, change.path);
	if (walk->format->enter)
		walk->format->enter(&change);
	walk->directory = &change;
	visit_all(walk, &listing);
	walk->directory = change.parent;
	if (walk->format->leave)
		walk->format->leave(&change);
}

void walk(struct comparer *comparer, const struct format *format)
{
	static const ext2_ino_t roots[SIDE_COUNT] = { EXT2_ROOT_INO, EXT2_ROOT_INO };
	struct walk walk = { comparer, format, NULL, "" };

	if (visit(&walk, roots))
		descend(&walk, roots);
}
