#include "destination.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"

#define SHA256_SETTING "\tobjectformat = sha256\n" /* As `git init` writes it. */

/* A staged link may yet be left out, so it counts only if it changes nothing. */
static bool is_replaced(int directory, int staged, const char *name)
{
	char fresh[PATH_MAX], old[PATH_MAX];
	ssize_t size = readlinkat(staged, name, fresh, sizeof(fresh));

	if (size < 0)
		return errno == EINVAL;
	return readlinkat(directory, name, old, sizeof(old)) == size &&
	       !memcmp(fresh, old, (size_t)size);
}

bool destination_holds_more(int directory, int staged, const char *ignored)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(directory, ".");

	for (const char *name; listing && (name = tree_next(listing));)
		if (strcmp(name, ignored) != 0 && !is_replaced(directory, staged, name))
			return true;
	return !listing;
}

bool destination_has_sha256(int repository)
{
	AUTO_CLOSE int fd = openat(repository, "config", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	size_t size;
	AUTO_FREE char *config = fd < 0 ? NULL : fd_read_all(fd, MIB, &size);

	return config && strcasestr(config, SHA256_SETTING);
}

int destination_stage_git_config(int staged, uint64_t format)
{
	AUTO_CLOSE int fd = openat(staged, "config", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	struct stat owner;

	if (fd < 0 || fstat(staged, &owner) < 0)
		return -1;
	/* The checker must read it to hash it, and may be another user. */
	(void)!fchown(fd, owner.st_uid, owner.st_gid);
	return dprintf(fd, "[core]\n\trepositoryformatversion = 1\n[extensions]\n%s%s",
		       format & GIT_FORMAT_SHA256 ? SHA256_SETTING : "",
		       format & GIT_FORMAT_REFTABLE ? "\trefstorage = reftable\n" : "");
}

/* A directory of the user's, and one more name that it will have, or NULL. */
struct directory {
	int fd;
	const char *added;
};

static bool has(void *context, const char *name)
{
	const struct directory *directory = context;

	return faccessat(directory->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
	       (directory->added && !strcasecmp(directory->added, name));
}

static bool is_repository(int fd, const char *added)
{
	return git_is_repository(has, &(struct directory){ fd, added });
}

/* PATH is absolute and has no link in it. */
static enum git_role find_role(char *path)
{
	enum git_role role = GIT_OUTSIDE;
	AUTO_CLOSE int directory = -1;
	struct stat dot_git;

	for (const char *name; (name = strsep(&path, "/"));) {
		AUTO_CLOSE int parent = directory;

		directory = openat(parent, name[0] ? name : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
		/* A working tree may be inside a bare repository, as in repository_role(). */
		if (role != GIT_OUTSIDE &&
		    fstatat(directory, ".git", &dot_git, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(dot_git.st_mode))
			role = GIT_OUTSIDE;
		role = git_role_of(role, name, S_IFDIR, is_repository(directory, NULL));
	}
	return role;
}

int destination_describe(const struct archive_place *place, const char *ignored,
			 struct checker_config *config, struct error *err)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", place->directory);
	ssize_t size = readlink(link, path, sizeof(path) - 1);
	if (size < 0)
		return fail_errno(err, "cannot find the path of the copy's destination");
	path[size] = '\0';
	/* If a directory takes the top's contents, it is checked as an entry of its own parent. */
	char *slash = strrchr(path, '/');
	bool is_contents = !strcmp(place->name, ".") && slash && slash[1];
	if (is_contents)
		*slash = '\0';
	snprintf(config->name, sizeof(config->name), "%s", is_contents ? slash + 1 : place->name);
	if (config->is_verbatim)
		return 0;

	config->role = find_role(path);
	AUTO_CLOSE int above = openat(place->directory, is_contents ? ".." : ".",
				      O_PATH | O_DIRECTORY | O_CLOEXEC);
	config->has_sha256 = config->role == GIT_REPOSITORY && destination_has_sha256(above);
	config->would_adopt = is_repository(above, config->name) && !is_repository(above, NULL) &&
			      destination_holds_more(above, -1, ignored);
	return 0;
}
