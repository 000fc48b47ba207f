#include "screen.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "inodes.h"
#include "links.h"
#include "repository.h"
#include "text.h"
#include "tree.h"
#include "vmm.h"

/* The bytes of path that may be looked up for all links together. Past that, all are left out. */
#define MAX_LOOKUP_BYTES (256 * MIB)
#define LOOKUP_COST 16

struct screen {
	struct delivery *delivery;
	char path[2 * PATH_MAX]; /* of the entry at hand, from the top, as "/a/b" */
	unsigned depth;
	bool has_links;
	struct inodes *shared; /* the staged directories whose places hold other things too */
	uint64_t lookup_bytes;
};

/* A directory whose entries are being judged. */
struct level {
	struct overlay overlay;
	DIR *listing; /* of the staged side, whose descriptor it owns */
	enum git_role role;
	bool would_adopt; /* see repository_would_adopt() */
	bool has_sha256, is_shared;
};

/* One of them: what has been unpacked, and what is in its place, whose mode is 0 if nothing is. */
struct entry {
	const char *staged_name, *name;
	struct stat staged, existing;
};

enum verdict {
	VERDICT_ERROR = -1,
	VERDICT_KEEP,
	VERDICT_CONFLICT,
	VERDICT_UNSAFE,
};

typedef enum verdict judge_fn(struct screen *screen, struct level *level, struct entry *entry,
			      struct error *why);

static enum verdict refuse(const struct screen *screen, const char *what, struct error *why)
{
	const char *source = screen->delivery->source;
	int length = (int)strlen(source);

	length -= screen->path[0] && length && source[length - 1] == '/';
	error_set(why, 0, "%.*s%.400s is left out, since it %s; see `--verbatim`", MIN(length, 200),
		  source, screen->path, what);
	why->code = VMM_ERROR_GUEST;
	return VERDICT_UNSAFE;
}

static enum verdict cannot_read(const struct screen *screen, struct error *err)
{
	return fail_errno(err, "cannot read the copy of %s%s", screen->delivery->source,
			  screen->path);
}

/* Judges each entry of a level, and removes those that are refused. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_entries(struct screen *screen, struct level *level, judge_fn *judge,
				  struct error *err)
{
	DIR *listing = level->listing;
	size_t mark = strlen(screen->path);

	for (const char *name; (name = tree_next(listing));) {
		struct entry entry = { .staged_name = name, .name = name };

		text_append(screen->path, sizeof(screen->path), "/%s", name);
		/* Of most files only the type matters, and the listing has that. */
		if (tree_is_file(name) && level->overlay.existing < 0 &&
		    level->role != GIT_REPOSITORY)
			entry.staged.st_mode = S_IFREG;
		else if (fstatat(dirfd(listing), name, &entry.staged, AT_SYMLINK_NOFOLLOW) < 0)
			return cannot_read(screen, err);
		enum verdict verdict = judge(screen, level, &entry, err);
		if (verdict == VERDICT_ERROR)
			return verdict;
		/* An empty directory, such as .git/branches, is no loss. */
		if (verdict == VERDICT_UNSAFE && unlinkat(dirfd(listing), name, AT_REMOVEDIR) < 0)
			omissions_withhold(&screen->delivery->omissions, err);
		if (verdict == VERDICT_CONFLICT)
			omissions_fail(&screen->delivery->omissions, err);
		if (verdict != VERDICT_KEEP && tree_remove(dirfd(listing), name) < 0)
			return cannot_read(screen, err);
		screen->path[mark] = '\0';
	}
	return errno ? cannot_read(screen, err) : VERDICT_KEEP;
}

/* Runs JUDGE on a staged directory that is unlocked, and then gives it its mode and times back. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict enter(struct screen *screen, struct level *level, struct entry *entry,
			  judge_fn *judge, struct error *err)
{
	const struct stat *status = &entry->staged;

	if (screen->depth == TREE_MAX_DEPTH)
		return fail(err, "the unpacker has nested directories too deep");
	tree_unlock(level->overlay.staged, entry->staged_name);
	screen->depth++;
	enum verdict verdict = judge(screen, level, entry, err);
	screen->depth--;
	tree_relock(level->overlay.staged, entry->staged_name, status->st_mode);
	utimensat(level->overlay.staged, entry->staged_name,
		  (struct timespec[]){ status->st_atim, status->st_mtim }, AT_SYMLINK_NOFOLLOW);
	return verdict;
}

/* The first pass: conflicts, modes and Git's files. */

static const char *kind_of(mode_t mode)
{
	return S_ISDIR(mode)   ? "a directory"
	       : S_ISLNK(mode) ? "a symbolic link"
	       : S_ISREG(mode) ? "a file"
			       : "a device, FIFO or socket";
}

static bool find_conflict(const struct screen *screen, const struct entry *entry, struct error *why)
{
	mode_t fresh = entry->staged.st_mode, old = entry->existing.st_mode;
	const char *name = screen->depth ? screen->path + 1 : entry->name;

	if (!old)
		return false;
	if (S_ISDIR(fresh) ? !S_ISDIR(old) : !S_ISREG(old) && !S_ISLNK(old))
		error_set(why, 0, "the copy would replace %.400s, which is %s, with %s", name,
			  kind_of(old), kind_of(fresh));
	else if (S_ISDIR(old) && entry->staged.st_dev != entry->existing.st_dev)
		error_set(why, 0, "the copy would reach into %.400s, which is another file system",
			  name);
	else
		return false;
	why->code = VMM_ERROR_INVALID;
	return true;
}

/* A link may yet be left out, so it counts only if it changes nothing. */
static bool is_replaced(struct overlay overlay, const char *name)
{
	char fresh[PATH_MAX], old[PATH_MAX];
	ssize_t size = readlinkat(overlay.staged, name, fresh, sizeof(fresh));

	if (size < 0)
		return errno == EINVAL;
	return readlinkat(overlay.existing, name, old, sizeof(old)) == size &&
	       !memcmp(fresh, old, (size_t)size);
}

/* Whether the directory at the destination has an entry that is not part of the copy. */
static bool holds_more(const struct screen *screen, struct overlay overlay)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(overlay.existing, ".");

	for (const char *name; listing && (name = tree_next(listing));)
		if (strcmp(name, screen->delivery->staging.name) != 0 &&
		    !is_replaced(overlay, name))
			return true;
	return !listing;
}

/* A directory that is merged is judged when both sides of it have been opened. */
static bool steers_git(const struct screen *screen, const struct level *level,
		       const struct entry *entry)
{
	enum git_role role = git_role_of(level->role, entry->name, entry->staged.st_mode, false);

	if (role == GIT_INDEX)
		return !inodes_find(&screen->delivery->indexes[level->has_sha256], &entry->staged);
	return role == GIT_CONTROL &&
	       !(S_ISDIR(entry->staged.st_mode) && S_ISDIR(entry->existing.st_mode));
}

static judge_fn judge_entry;

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_directory(struct screen *screen, struct level *parent,
				    struct entry *entry, struct error *why)
{
	bool exists = entry->existing.st_mode;
	AUTO_CLOSEDIR DIR *listing = tree_list(parent->overlay.staged, entry->staged_name);

	if (!listing)
		return cannot_read(screen, why);
	AUTO_CLOSE int existing = exists ? openat(parent->overlay.existing, entry->name,
						  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
					 : -1;
	struct level level = { .overlay = { dirfd(listing), existing, NULL }, .listing = listing };
	if (exists && (existing < 0 || faccessat(existing, ".", W_OK | X_OK, AT_EACCESS) < 0)) {
		error_set(why, errno, "cannot copy into %s",
			  screen->depth > 1 ? screen->path + 1 : entry->name);
		return VERDICT_CONFLICT;
	}
	if (!screen->delivery->is_verbatim) {
		level.role = repository_role(parent->role, entry->name, level.overlay);
		level.would_adopt =
			strcmp(entry->name, ".git") != 0 &&
			repository_would_adopt(level.overlay, screen->delivery->staging.name);
	}
	if (level.role == GIT_CONTROL)
		return refuse(screen, "could make Git run a program", why);
	level.has_sha256 = level.role == GIT_REPOSITORY && repository_has_sha256(level.overlay);
	if (judge_entries(screen, &level, judge_entry, why) == VERDICT_ERROR)
		return VERDICT_ERROR;
	if (level.role == GIT_REPOSITORY &&
	    repository_write_format(level.overlay, level.has_sha256) < 0)
		return fail_errno(why, "cannot write Git's config in the copy of %s", entry->name);
	if (exists && (level.is_shared || holds_more(screen, level.overlay))) {
		parent->is_shared = true;
		if (!inodes_add(&screen->shared, &entry->staged, "", 0))
			return fail(why, "out of memory");
	}
	return VERDICT_KEEP;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_entry(struct screen *screen, struct level *level, struct entry *entry,
				struct error *why)
{
	int existing = level->overlay.existing;

	if (existing >= 0 &&
	    fstatat(existing, entry->name, &entry->existing, AT_SYMLINK_NOFOLLOW) < 0)
		entry->existing.st_mode = 0;
	mode_t fresh = entry->staged.st_mode, old = entry->existing.st_mode;
	if (level->would_adopt && git_is_signature(entry->name))
		return refuse(screen, "would make a Git repository of a directory that is in use",
			      why);
	if (!screen->delivery->is_verbatim && steers_git(screen, level, entry))
		return refuse(screen, "could make Git run a program", why);
	if (find_conflict(screen, entry, why))
		return VERDICT_CONFLICT;
	screen->has_links |= S_ISLNK(fresh);
	if (S_ISREG(fresh) && S_ISREG(old) && fresh & ~old &&
	    fchmodat(level->overlay.staged, entry->staged_name, fresh & old & ALLPERMS, 0) < 0 &&
	    errno != EPERM)
		return cannot_read(screen, why);
	if (!S_ISDIR(fresh))
		return VERDICT_KEEP;
	if (old)
		tree_unlock(level->overlay.existing, entry->name);
	enum verdict verdict = enter(screen, level, entry, judge_directory, why);
	if (old)
		tree_relock(level->overlay.existing, entry->name, old);
	return verdict;
}

/*
 * The second pass: links. All that is still staged will replace what is in its place, or is a
 * directory on both sides. So a path that resolves in the staged tree resolves alike afterwards.
 */

static enum link_entry look_up(void *context, const char *path, char target[PATH_MAX])
{
	struct screen *screen = context;
	int staging = screen->delivery->staging.fd;
	char staged[PATH_MAX] = "";
	struct stat status;

	screen->lookup_bytes += LOOKUP_COST + strlen(path);
	if (screen->lookup_bytes > MAX_LOOKUP_BYTES ||
	    !text_append(staged, sizeof(staged), STAGING_TOP "%s%s", path[0] ? "/" : "", path) ||
	    fstatat(staging, staged, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return LINK_TO_NOTHING;
	if (S_ISDIR(status.st_mode))
		return inodes_find(&screen->shared, &status) ? LINK_TO_SHARED_DIRECTORY
							     : LINK_TO_DIRECTORY;
	if (!S_ISLNK(status.st_mode))
		return LINK_TO_FILE;
	ssize_t size = readlinkat(staging, staged, target, PATH_MAX - 1);
	target[MAX(size, 0)] = '\0';
	return LINK_TO_LINK;
}

static judge_fn judge_links;

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_links_within(struct screen *screen, struct level *parent,
				       struct entry *entry, struct error *why)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(parent->overlay.staged, entry->staged_name);

	if (!listing)
		return cannot_read(screen, why);
	struct level level = { .overlay = { dirfd(listing), -1, NULL }, .listing = listing };
	return judge_entries(screen, &level, judge_links, why);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_links(struct screen *screen, struct level *level, struct entry *entry,
				struct error *why)
{
	if (S_ISDIR(entry->staged.st_mode))
		return enter(screen, level, entry, judge_links_within, why);
	if (!S_ISLNK(entry->staged.st_mode) ||
	    (screen->depth && link_stays_inside(screen->path + 1, look_up, screen)))
		return VERDICT_KEEP;
	return refuse(screen, "is a link that does not resolve within the copy", why);
}

/*
 * A link that has been kept may lead through one that is left out after it, and so through what the
 * user has under that name. The next round leaves out all such links.
 */
static enum verdict judge_all_links(struct screen *screen, struct level *level, struct entry *top,
				    struct error *why)
{
	const struct omissions *omissions = &screen->delivery->omissions;
	enum verdict verdict;
	uint64_t withheld;

	do {
		withheld = omissions->withheld;
		verdict = judge_links(screen, level, top, why);
	} while (verdict == VERDICT_KEEP && omissions->withheld > withheld);
	return verdict;
}

/* The top is judged as an entry of the directory that it goes into, whose real path this finds. */
static int open_above(const struct parcel_place *place, char path[PATH_MAX], const char **name)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", place->directory);
	ssize_t size = readlink(link, path, PATH_MAX - 1);
	if (size < 0)
		return -1;
	path[size] = '\0';
	*name = place->name;
	char *slash = strrchr(path, '/');
	bool is_contents = !strcmp(place->name, ".") && slash && slash[1];
	if (is_contents) {
		*slash = '\0';
		*name = slash + 1;
	}
	return openat(place->directory, is_contents ? ".." : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int screen(struct delivery *delivery, struct error *err)
{
	struct screen screen = { .delivery = delivery };
	struct entry top = { .staged_name = STAGING_TOP };
	char path[PATH_MAX];

	AUTO_CLOSE int above = open_above(delivery->place, path, &top.name);
	if (above < 0 ||
	    fstatat(delivery->staging.fd, STAGING_TOP, &top.staged, AT_SYMLINK_NOFOLLOW) < 0)
		return fail_errno(err, "cannot take over the copy");
	if (delivery->place->needs_directory && !S_ISDIR(top.staged.st_mode))
		return fail_as(err, VMM_ERROR_INVALID,
			       "there is no directory %s to copy a file into",
			       delivery->place->name);

	struct level level = { .overlay = { delivery->staging.fd, above, NULL } };
	if (!delivery->is_verbatim) {
		level.role = repository_role_of_path(path);
		level.has_sha256 =
			level.role == GIT_REPOSITORY && repository_has_sha256(level.overlay);
		level.would_adopt = repository_would_adopt((struct overlay){ -1, above, top.name },
							   delivery->staging.name);
	}
	enum verdict verdict = judge_entry(&screen, &level, &top, err);
	if (verdict == VERDICT_KEEP && screen.has_links && !delivery->is_verbatim)
		verdict = judge_all_links(&screen, &level, &top, err);
	inodes_free(&screen.shared);
	return verdict == VERDICT_KEEP ? 0 : -1;
}
