#include "repository.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "fd.h"
#include "text.h"
#include "tree.h"

#define SHA1_DIGITS 40
#define SHA256_SETTING "\tobjectformat = sha256\n" /* as `git init` writes it */

/* The type of NAME, or 0. */
static mode_t type_of(int directory, const char *name)
{
	struct stat status;

	return directory >= 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0
		       ? status.st_mode & S_IFMT
		       : 0;
}

static bool has(void *context, const char *name)
{
	const struct overlay *overlay = context;

	return type_of(overlay->staged, name) || type_of(overlay->existing, name) ||
	       (overlay->added && !strcasecmp(overlay->added, name));
}

static bool was_repository(struct overlay overlay)
{
	return git_is_repository(has, &(struct overlay){ -1, overlay.existing, NULL });
}

enum git_role repository_role(enum git_role parent, const char *name, struct overlay overlay)
{
	/* People keep working trees in bare repositories. No copy can have made that file. */
	if (parent != GIT_OUTSIDE && S_ISREG(type_of(overlay.existing, ".git")))
		parent = GIT_OUTSIDE;
	return git_role_of(parent, name, S_IFDIR, git_is_repository(has, &overlay));
}

enum git_role repository_role_of_path(const char *path)
{
	AUTO_FREE char *names = strdup(path);
	AUTO_CLOSE int directory = -1;
	enum git_role role = names ? GIT_OUTSIDE : GIT_CONTROL;

	for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
		AUTO_CLOSE int parent = directory;

		directory = openat(parent, name[0] ? name : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
		role = repository_role(role, name, (struct overlay){ -1, directory, NULL });
	}
	return role;
}

bool repository_would_adopt(struct overlay overlay, const char *ignored)
{
	if (overlay.existing < 0 || !git_is_repository(has, &overlay) || was_repository(overlay))
		return false;
	AUTO_CLOSEDIR DIR *listing = tree_list(overlay.existing, ".");
	for (const char *name; listing && (name = tree_next(listing));)
		if (strcmp(name, ignored) != 0)
			return true;
	return !listing;
}

/* Loose objects and packs are named by their hashes. */
static bool has_long_hashes(int repository)
{
	AUTO_CLOSEDIR DIR *objects = tree_list(repository, "objects");

	for (const char *name; objects && (name = tree_next(objects));) {
		AUTO_CLOSEDIR DIR *files = tree_list(dirfd(objects), name);

		for (const char *file; files && (file = tree_next(files));) {
			size_t digits =
				strspn(text_after(file, "pack-") ?: file, "0123456789abcdef");

			if (digits >= SHA1_DIGITS - 2)
				return digits > SHA1_DIGITS;
		}
	}
	return false;
}

static bool is_new(struct overlay overlay)
{
	return !was_repository(overlay) && !type_of(overlay.existing, "config") &&
	       !type_of(overlay.existing, "index");
}

bool repository_has_sha256(struct overlay overlay)
{
	size_t size;

	if (is_new(overlay))
		return has_long_hashes(overlay.staged);
	AUTO_CLOSE int fd = openat(overlay.existing, "config", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *config = fd < 0 ? NULL : fd_read_all(fd, MIB, &size);
	return config && strcasestr(config, SHA256_SETTING);
}

int repository_write_format(struct overlay overlay, bool has_sha256)
{
	if (!is_new(overlay))
		return 0;
	bool has_reftable = type_of(overlay.staged, "reftable");
	if (!has_sha256 && !has_reftable)
		return 0;
	AUTO_CLOSE int fd =
		openat(overlay.staged, "config", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return fd < 0 ? -1
		      : dprintf(fd, "[core]\n\trepositoryformatversion = 1\n[extensions]\n%s%s",
				has_sha256 ? SHA256_SETTING : "",
				has_reftable ? "\trefstorage = reftable\n" : "");
}
