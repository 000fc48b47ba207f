/*
 * Runs an agent request, and implements the simple ones: read, stat, list, mkdir, move and remove.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "request_private.h"
#include "status.h"
#include "text.h"
#include "tree.h"
#include "wire.h"

/* Makes an absolute path that has no "~", "." or "..". */
static int make_absolute(const char *given, char path[PATH_MAX], struct error *err)
{
	bool is_home = given[0] == '~' && (!given[1] || given[1] == '/');
	char whole[2 * PATH_MAX] = "", *rest = whole;

	if (is_home)
		text_append(whole, PATH_MAX, "%s", getenv("HOME") ?: "");
	else if (given[0] != '/' && !getcwd(whole, PATH_MAX))
		return fail_errno(err, "cannot find the working directory");
	bool fits = text_append(whole, sizeof(whole), "/%s", given + is_home);
	path[0] = '\0';
	for (const char *part; fits && (part = strsep(&rest, "/"));) {
		if (strcmp(part, "..") == 0)
			*(strrchr(path, '/') ?: path) = '\0';
		else if (part[0] && strcmp(part, ".") != 0)
			fits = text_append(path, PATH_MAX, "/%s", part);
	}
	if (!path[0])
		text_append(path, PATH_MAX, "/");
	errno = ENAMETOOLONG;
	return fits ? 0 : fail_errno(err, "cannot use %.80s...", given);
}

static int read_file(const char *path, uint64_t offset, struct error *err)
{
	AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return fail_errno(err, "cannot read %s", path);
	errno = EINVAL;
	if (!S_ISREG(status.st_mode))
		return fail(err, "cannot read %s: it is %s", path,
			    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
	if (request_describe(path, AGENT_FILE_UNCHANGED, err) < 0)
		return -1;
	if ((offset && lseek(file, (off_t)offset, SEEK_SET) < 0) ||
	    request_copy_bytes(file, STDOUT_FILENO, UINT64_MAX) < 0)
		return fail_errno(err, "cannot read %s", path);
	return 0;
}

static int describe_listed(const char *path, bool is_directory, struct error *err)
{
	(void)is_directory;
	return request_describe(path, AGENT_FILE_UNCHANGED, err);
}

static int make_directory(const char *path, struct error *err)
{
	struct stat status;

	if (tree_make_parents(path, 0755) == 0 && mkdir(path, 0755) == 0)
		return request_describe(path, AGENT_FILE_UNCHANGED, err);
	if (errno == EEXIST)
		errno = stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? EEXIST : ENOTDIR;
	return fail_errno(err, "cannot make the directory %s", path);
}

static int move(const char *path, const char *given, struct error *err)
{
	char destination[PATH_MAX];
	struct stat status;

	if (make_absolute(given, destination, err) < 0)
		return -1;
	if (lstat(path, &status) < 0 || tree_make_parents(destination, 0755) < 0 ||
	    rename(path, destination) < 0)
		return fail_errno(err, "cannot move %s to %s", path, destination);
	return request_describe(destination, AGENT_FILE_UNCHANGED, err);
}

static int remove_tree(const char *path, struct error *err)
{
	errno = EINVAL;
	if (!path[1])
		return fail(err, "the root directory cannot be removed");
	return tree_remove(AT_FDCWD, path) < 0 ? fail_errno(err, "cannot remove %s", path) : 0;
}

static int run(const struct agent_request *request, struct error *err)
{
	uint64_t kind = strtoull(request->kind, NULL, 10);
	uint64_t number = strtoull(request->number ?: "", NULL, 10);
	char path[PATH_MAX];

	if (kind == AGENT_REQUEST_DIAL)
		return request_dial((uint16_t)number, err);
	if (kind == AGENT_REQUEST_SET_UP_CONTAINER)
		return request_set_up_container(err);
	if (make_absolute(request->path ?: "", path, err) < 0)
		return -1;
	switch (kind) {
	case AGENT_REQUEST_READ:
		return read_file(path, number, err);
	case AGENT_REQUEST_WRITE:
		return request_write(path, err);
	case AGENT_REQUEST_STAT:
		return request_describe(path, AGENT_FILE_UNCHANGED, err);
	case AGENT_REQUEST_LIST:
		return request_describe_directory(path, err) < 0
			       ? -1
			       : request_walk(path, number ?: 1, describe_listed, err);
	case AGENT_REQUEST_MAKE_DIRECTORY:
		return make_directory(path, err);
	case AGENT_REQUEST_MOVE:
		return move(path, request->destination ?: "", err);
	case AGENT_REQUEST_REMOVE:
		return remove_tree(path, err);
	case AGENT_REQUEST_WATCH:
		return request_watch(path, number ?: 1, err);
	default:
		errno = EINVAL;
		return fail(err, AGENT_REQUEST_UNKNOWN);
	}
}

int request_run(const struct agent_request *request, struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		fcntl(fd, F_SETPIPE_SZ, WIRE_WINDOW);
	if (run(request, err) < 0)
		return errno > 0 && errno < STATUS_TIMEOUT ? errno : EIO;
	err->text[0] = '\0';
	return EXIT_SUCCESS;
}
