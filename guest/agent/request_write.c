/*
 * Writes one file. The bytes go to a draft, which takes the file's place in one step when it is
 * whole, so a writer that is killed or leaves early has changed nothing.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "fd.h"
#include "new_file.h"
#include "request_private.h"
#include "tree.h"

#define MAX_LINKS 40 /* as in Linux */

static int receive_pieces(int file)
{
	for (uint32_t size;;) {
		for (size_t have = 0; have < sizeof(size);) {
			ssize_t more =
				read(STDIN_FILENO, (char *)&size + have, sizeof(size) - have);

			if (more <= 0)
				return errno = ECANCELED, -1;
			have += (size_t)more;
		}
		if (!size)
			return 0;
		if (request_copy_bytes(STDIN_FILENO, file, size) < 0)
			return -1;
	}
}

/* Replaces PATH with the path that it links to. Unlike realpath(), that need not exist. */
static int follow_links(char path[PATH_MAX])
{
	char target[PATH_MAX];

	for (int count = 0; count <= MAX_LINKS; count++) {
		ssize_t size = readlink(path, target, sizeof(target));

		if (size < 0)
			return 0;
		char *place = target[0] == '/' ? path : strrchr(path, '/') + 1;
		if (size >= path + PATH_MAX - place)
			return errno = ENAMETOOLONG, -1;
		*(char *)mempcpy(place, target, (size_t)size) = '\0';
	}
	return errno = ELOOP, -1;
}

/* Opens the nearest directory above PATH that exists. The others are made only for a whole file. */
static int open_ancestor(const char *path)
{
	char directory[PATH_MAX];
	int fd;

	snprintf(directory, sizeof(directory), "%s", path);
	do {
		*strrchr(directory, '/') = '\0';
		fd = open(directory[0] ? directory : "/", O_PATH | O_DIRECTORY);
	} while (fd < 0 && errno == ENOENT && directory[0]);
	return fd;
}

/* Copies the owner, the mode and the extended attributes, which include the access control list. */
static int copy_attributes(int file, const struct stat *status, int draft)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t total = flistxattr(file, names, sizeof(names));

	if (fchown(draft, status->st_uid, status->st_gid) < 0)
		return -1;
	fremovexattr(draft, "system.posix_acl_access"); /* inherited from the directory */
	for (const char *name = names; name < names + MAX(total, 0); name += strlen(name) + 1) {
		ssize_t size = fgetxattr(file, name, value, sizeof(value));

		/* Any write takes a file's capabilities away. */
		if (strcmp(name, "security.capability") != 0 &&
		    (size < 0 || fsetxattr(draft, name, value, (size_t)size, 0) < 0))
			return -1;
	}
	return fchmod(draft, status->st_mode & ALLPERMS);
}

/* The space is reserved first, so that a full disk leaves the file as it was. */
static int copy_in_place(int file, int draft)
{
	off_t size = lseek(draft, 0, SEEK_END);

	if (size && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
		return -1;
	if (lseek(draft, 0, SEEK_SET) < 0 || request_copy_bytes(draft, file, UINT64_MAX) < 0)
		return -1;
	return ftruncate(file, size);
}

/* Linux cannot replace a mount point, a file with hard links, or one of another user's. */
static int replace(int file, const struct new_file *draft, const char *path)
{
	struct stat status;

	if (fstat(file, &status) < 0)
		return -1;
	if (status.st_nlink <= 1 && copy_attributes(file, &status, draft->fd) == 0 &&
	    new_file_commit(draft, path) == 0)
		return 0;
	return status.st_nlink > 1 || errno == EBUSY || errno == EPERM || errno == EACCES
		       ? copy_in_place(file, draft->fd)
		       : -1;
}

static int create(const struct new_file *draft, const char *path)
{
	const struct timespec modified[] = { { .tv_nsec = UTIME_OMIT }, { .tv_nsec = UTIME_NOW } };

	if (tree_make_parents(path, 0755) < 0 || new_file_commit(draft, path) < 0)
		return -1;
	/* This makes inotify report a write after the creation, as E2B's clients expect. */
	utimensat(AT_FDCWD, path, modified, 0);
	return 0;
}

static int write_file(const char *given)
{
	AUTO_CLOSE int file = open(given, O_WRONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status = { .st_mode = S_IFREG };
	struct new_file draft;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", given);
	if ((file < 0 ? errno != ENOENT : fstat(file, &status) < 0) || follow_links(path) < 0)
		return -1;
	AUTO_CLOSE int parent = S_ISREG(status.st_mode) ? open_ancestor(path) : -1;
	AUTO_CLOSE int fd = parent < 0 ? -1 : new_file_open(&draft, parent, file < 0 ? 0644 : 0600);
	if (fd >= 0) {
		int result = receive_pieces(fd)
				     ?: file < 0 ? create(&draft, path)
						 : replace(file, &draft, path);

		new_file_discard(&draft);
		return result;
	}
	if (file < 0 || (parent >= 0 && (errno == ENOSPC || errno == EDQUOT)))
		return -1;
	/* A device, a file in /proc, or one in a directory that the user may not change. */
	fd_close(&file);
	file = open(given, O_WRONLY | O_TRUNC | O_NOCTTY);
	return file < 0 ? -1 : receive_pieces(file);
}

int request_write(const char *path, struct error *err)
{
	return write_file(path) < 0 ? fail_errno(err, "cannot write %s", path)
				    : request_describe(path, AGENT_FILE_UNCHANGED, err);
}
