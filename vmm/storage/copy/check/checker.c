#include "checker.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "git_index.h"
#include "holes.h"
#include "inodes.h"
#include "links.h"
#include "repository.h"
#include "staging_client.h"
#include "text.h"
#include "tree.h"
#include "vmm.h"

/* The bytes of path that may be looked up for all links together. Past that, all are left out. */
#define MAX_LOOKUP_BYTES (256 * MIB)
#define LOOKUP_COST 16

struct check {
	const struct checker_config *config;
	int staging;
	char path[2 * PATH_MAX]; /* The current entry's path from the top, as "/a/b". */
	unsigned depth;
	bool has_links;
	struct inodes
		*shared; /* The staged directories whose destinations hold other things too. */
	uint64_t lookup_bytes, unsafe_count;
	struct inventory inventory;
};

/* A directory whose entries are being judged. */
struct level {
	struct overlay overlay;
	DIR *listing; /* It owns the descriptor of the staged side. */
	enum git_role role;
	bool would_adopt; /* See repository_would_adopt(). */
	bool has_sha256, is_shared;
};

struct entry {
	const char *staged_name, *name;
	struct stat staged;
	mode_t existing_mode; /* It is 0 if the destination has nothing by this name. */
	dev_t existing_device;
};

enum verdict {
	VERDICT_ERROR = -1,
	VERDICT_KEEP,
	VERDICT_CONFLICT,
	VERDICT_UNSAFE,
};

/* One pass's step for an ENTRY of a LEVEL. For any verdict but VERDICT_KEEP, it fills WHY. */
typedef enum verdict judge_fn(struct check *check, struct level *level, struct entry *entry,
			      struct error *why);

static uint8_t buffer[256 * KIB];

/* How much of SOURCE comes before the current entry's path. */
static int prefix_length(const struct check *check, const char *source)
{
	int length = (int)strlen(source);

	return length - (check->path[0] && length && source[length - 1] == '/');
}

static enum verdict refuse(const struct check *check, const char *what, struct error *why)
{
	const char *source = check->config->source;

	error_set(why, 0, "%.*s%.400s is left out, since it %s; see `--verbatim`",
		  MIN(prefix_length(check, source), 200), source, check->path, what);
	why->code = VMM_ERROR_GUEST;
	return VERDICT_UNSAFE;
}

static enum verdict cannot_read(const struct check *check, struct error *err)
{
	return fail_errno(err, "cannot read the copy of %s%s", check->config->source, check->path);
}

static int leave_out(struct check *check, const char *name, enum verdict verdict,
		     const struct error *why)
{
	int64_t was_empty_directory = staging_call(STAGING_REMOVE, name, 0, NULL, 0);

	if (was_empty_directory < 0)
		return -1;
	/* An empty directory, such as .git/branches, is no loss. */
	if (verdict == VERDICT_UNSAFE && was_empty_directory)
		return 0;
	check->unsafe_count += verdict == VERDICT_UNSAFE;
	return (int)staging_call(
		verdict == VERDICT_UNSAFE ? STAGING_WITHHELD : STAGING_ENTRY_FAILED, NULL,
		why->code ? ENTRY_CONFLICTS : ENTRY_UNWRITABLE, why->text, sizeof(why->text));
}

/* Judges each entry of a level, and leaves out those that are refused. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_entries(struct check *check, struct level *level, judge_fn *judge,
				  struct error *err)
{
	size_t mark = strlen(check->path);

	for (const char *name; (name = tree_next(level->listing));) {
		struct entry entry = { .staged_name = name, .name = name };

		text_append(check->path, sizeof(check->path), "/%s", name);
		/* For most files only the type matters, and the listing has that. */
		if (tree_is_file(name))
			entry.staged.st_mode = S_IFREG;
		else if (fstatat(level->overlay.staged, name, &entry.staged, AT_SYMLINK_NOFOLLOW) <
			 0)
			return cannot_read(check, err);
		enum verdict verdict = judge(check, level, &entry, err);
		if (verdict == VERDICT_ERROR)
			return verdict;
		if (verdict != VERDICT_KEEP && leave_out(check, name, verdict, err) < 0)
			return cannot_read(check, err);
		check->path[mark] = '\0';
	}
	return errno ? cannot_read(check, err) : VERDICT_KEEP;
}

/*
 * Opens a staged entry to read it. If its mode forbids that, the parent lifts it until the close.
 */
static int open_entry(const struct level *level, struct entry *entry)
{
	int parent = level->overlay.staged;

	staging_enter(entry->staged_name); /* This cannot fail within TREE_MAX_DEPTH. */
	if (fstatat(parent, entry->staged_name, &entry->staged, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	mode_t needed = S_ISDIR(entry->staged.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
	if (needed & ~entry->staged.st_mode && staging_sync() < 0)
		return -1;
	return openat(parent, entry->staged_name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

/* Restores the times that reading has changed. The caller closes FD, which may be -1. */
static void leave_entry(int fd, const struct entry *entry)
{
	futimens(fd, (struct timespec[]){ entry->staged.st_atim, entry->staged.st_mtim });
	staging_leave();
}

/* The first pass: conflicts and Git's files. */

static const char *kind_of(mode_t mode)
{
	return S_ISDIR(mode)   ? "a directory"
	       : S_ISLNK(mode) ? "a symbolic link"
	       : S_ISREG(mode) ? "a file"
			       : "a device, FIFO or socket";
}

static bool find_conflict(const struct check *check, const struct entry *entry, struct error *why)
{
	mode_t fresh = entry->staged.st_mode, old = entry->existing_mode;
	const char *name = check->depth ? check->path + 1 : entry->name;

	if (!old)
		return false;
	if (S_ISDIR(fresh) ? !S_ISDIR(old) : !S_ISREG(old) && !S_ISLNK(old))
		error_set(why, 0, "the copy would replace %.400s, which is %s, with %s", name,
			  kind_of(old), kind_of(fresh));
	else if (S_ISDIR(old) && entry->staged.st_dev != entry->existing_device)
		error_set(why, 0, "the copy would reach into %.400s, which is another file system",
			  name);
	else
		return false;
	why->code = VMM_ERROR_INVALID;
	return true;
}

static bool is_safe_index(const struct level *level, struct entry *entry)
{
	AUTO_CLOSE int fd = open_entry(level, entry);
	struct git_index index;
	ssize_t size = -1;

	git_index_begin(&index, level->has_sha256 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES);
	/* No index has a hole, and a huge one would take long to read. */
	if (fd >= 0 && lseek(fd, 0, SEEK_HOLE) == entry->staged.st_size &&
	    lseek(fd, 0, SEEK_SET) == 0)
		while ((size = read(fd, buffer, sizeof(buffer))) > 0)
			git_index_add(&index, buffer, (size_t)size);
	leave_entry(fd, entry);
	return size == 0 && git_index_is_safe(&index);
}

/* A directory that is merged is judged later, when both sides of it have been opened. */
static bool steers_git(const struct level *level, struct entry *entry)
{
	enum git_role role = git_role_of(level->role, entry->name, entry->staged.st_mode, false);

	if (role == GIT_INDEX)
		return !is_safe_index(level, entry);
	return role == GIT_CONTROL &&
	       !(S_ISDIR(entry->staged.st_mode) && S_ISDIR(entry->existing_mode));
}

static judge_fn judge_entry;

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_directory(struct check *check, struct level *parent, struct level *level,
				    const struct entry *entry, struct error *why)
{
	if (!check->config->is_verbatim) {
		level->role = repository_role(parent->role, entry->name, level->overlay);
		level->would_adopt =
			strcmp(entry->name, ".git") != 0 && repository_would_adopt(level->overlay);
	}
	if (level->role == GIT_CONTROL)
		return refuse(check, "could make Git run a program", why);
	level->has_sha256 = level->role == GIT_REPOSITORY && repository_has_sha256(level->overlay);
	if (judge_entries(check, level, judge_entry, why) == VERDICT_ERROR)
		return VERDICT_ERROR;
	if (level->role == GIT_REPOSITORY &&
	    repository_write_format(level->overlay, level->has_sha256) < 0)
		return fail_errno(why, "cannot write Git's config in the copy of %s", entry->name);
	if (level->overlay.exists &&
	    (level->is_shared || staging_call(STAGING_HOLDS_MORE, NULL, 0, NULL, 0))) {
		parent->is_shared = true;
		if (!inodes_add(&check->shared, &entry->staged, "", 0))
			return fail(why, "out of memory");
	}
	return VERDICT_KEEP;
}

/* Runs the pass that JUDGE belongs to on the entries of a staged directory. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict descend(struct check *check, struct level *parent, struct entry *entry,
			    judge_fn *judge, struct error *why)
{
	if (check->depth == TREE_MAX_DEPTH)
		return fail(why, "the unpacker has nested directories too deep");
	int fd = open_entry(parent, entry);
	AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct level level = { { fd, judge == judge_entry && entry->existing_mode },
			       .listing = listing };
	int64_t obstacle = listing && level.overlay.exists ? staging_sync() : 0;
	enum verdict verdict = VERDICT_CONFLICT;

	check->depth++;
	if (!listing || obstacle < 0)
		verdict = cannot_read(check, why);
	else if (obstacle)
		error_set(why, (int)obstacle, "cannot copy into %s",
			  check->depth > 1 ? check->path + 1 : entry->name);
	else if (judge == judge_entry)
		verdict = judge_directory(check, parent, &level, entry, why);
	else
		verdict = judge_entries(check, &level, judge, why);
	check->depth--;
	leave_entry(fd, entry);
	return verdict;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_entry(struct check *check, struct level *level, struct entry *entry,
				struct error *why)
{
	if (level->overlay.exists)
		entry->existing_mode =
			staging_existing_mode(entry->staged_name, &entry->existing_device);
	if (level->would_adopt && git_is_signature(entry->name))
		return refuse(check, "would make a Git repository of a directory that is in use",
			      why);
	if (!check->config->is_verbatim && steers_git(level, entry))
		return refuse(check, "could make Git run a program", why);
	if (find_conflict(check, entry, why))
		return VERDICT_CONFLICT;
	check->has_links |= S_ISLNK(entry->staged.st_mode);
	return S_ISDIR(entry->staged.st_mode) ? descend(check, level, entry, judge_entry, why)
					      : VERDICT_KEEP;
}

/*
 * The second pass: links. All that is still staged will replace what is in its place, or is a
 * directory on both sides. So a path that resolves in the staged tree resolves alike afterwards.
 */

static enum link_entry look_up(void *context, const char *path, char target[PATH_MAX])
{
	struct check *check = context;
	int staging = check->staging;
	char staged[PATH_MAX] = "";
	struct stat status;

	check->lookup_bytes += LOOKUP_COST + strlen(path);
	if (check->lookup_bytes > MAX_LOOKUP_BYTES ||
	    !text_append(staged, sizeof(staged), STAGING_TOP "%s%s", path[0] ? "/" : "", path) ||
	    fstatat(staging, staged, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return LINK_TO_NOTHING;
	if (S_ISDIR(status.st_mode))
		return inodes_find(&check->shared, &status) ? LINK_TO_SHARED_DIRECTORY
							    : LINK_TO_DIRECTORY;
	if (!S_ISLNK(status.st_mode))
		return LINK_TO_FILE;
	ssize_t size = readlinkat(staging, staged, target, PATH_MAX - 1);
	target[MAX(size, 0)] = '\0';
	return LINK_TO_LINK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict judge_links(struct check *check, struct level *level, struct entry *entry,
				struct error *why)
{
	if (S_ISDIR(entry->staged.st_mode))
		return descend(check, level, entry, judge_links, why);
	if (!S_ISLNK(entry->staged.st_mode) ||
	    (check->depth && link_stays_inside(check->path + 1, look_up, check)))
		return VERDICT_KEEP;
	return refuse(check, "is a link that does not resolve within the copy", why);
}

/*
 * A link that has been kept may lead through one that is left out after it, and so through what the
 * user has under that name. The next round leaves out all such links.
 */
static enum verdict judge_all_links(struct check *check, struct level *level, struct entry *top,
				    struct error *why)
{
	enum verdict verdict;
	uint64_t count;

	do {
		count = check->unsafe_count;
		verdict = judge_links(check, level, top, why);
	} while (verdict == VERDICT_KEEP && check->unsafe_count > count);
	return verdict;
}

/* The third pass: hashes for the log. */

static void list_file(const struct inventory_file *file)
{
	staging_call(STAGING_HASHED, NULL, 0, file, sizeof(*file));
}

static int hash_file(struct inventory *inventory, int fd, const char *path, const struct stat *file)
{
	struct sparse_reader reader = sparse_open(fd, holes_in(file));
	ssize_t size = 0;
	uint64_t hole;

	if (inodes_find(&inventory->linked, file))
		inventory_add(inventory, path, file, NULL, 0);
	else
		do {
			size = sparse_read(&reader, buffer, sizeof(buffer), &hole);
			if (hole)
				inventory_add(inventory, path, file, NULL, hole);
			if (size >= 0)
				inventory_add(inventory, path, file, buffer, (size_t)size);
		} while (size > 0);
	return (int)size;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum verdict hash_entry(struct check *check, struct level *level, struct entry *entry,
			       struct error *why)
{
	const char *source = check->config->logged_source;
	char path[INVENTORY_PATH_BYTES] = "";

	if (S_ISDIR(entry->staged.st_mode))
		return descend(check, level, entry, hash_entry, why);
	if (!S_ISREG(entry->staged.st_mode))
		return VERDICT_KEEP;
	text_append(path, sizeof(path), "%.*s%s", prefix_length(check, source), source,
		    check->path);
	AUTO_CLOSE int fd = open_entry(level, entry);
	enum verdict verdict = fd < 0 || hash_file(&check->inventory, fd, path, &entry->staged) < 0
				       ? cannot_read(check, why)
				       : VERDICT_KEEP;
	leave_entry(fd, entry);
	return verdict;
}

int check_staged_tree(const struct checker_config *config, int staging,
		      struct inventory_summary *summary, struct error *err)
{
	struct check check = { config, staging,
			       .inventory = { config->hole_budget_bytes, .list_file = list_file } };
	struct level level = { { staging, .exists = true },
			       .role = config->role,
			       .would_adopt = config->would_adopt,
			       .has_sha256 = config->has_sha256 };
	struct entry top = { .staged_name = STAGING_TOP, .name = config->name };

	if (fstatat(staging, STAGING_TOP, &top.staged, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_read(&check, err);
	if (config->needs_directory && !S_ISDIR(top.staged.st_mode))
		return fail_as(err, VMM_ERROR_INVALID,
			       "there is no directory %s to copy a file into", config->name);
	enum verdict verdict = judge_entry(&check, &level, &top, err);
	if (verdict == VERDICT_KEEP && check.has_links && !config->is_verbatim)
		verdict = judge_all_links(&check, &level, &top, err);
	if (verdict == VERDICT_KEEP && config->logged_source[0])
		verdict = hash_entry(&check, &level, &top, err);
	inodes_free(&check.shared);
	return verdict == VERDICT_KEEP ? inventory_sum_up(&check.inventory, summary, err) : -1;
}
