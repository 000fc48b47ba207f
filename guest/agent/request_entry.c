/* Finds the guest's files, and describes them. */
#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "request_private.h"
#include "tree.h"
#include "user.h"

int request_describe(const char *path, enum agent_file_change change, struct error *err)
{
	static struct {
		struct agent_file_entry head;
		char texts[AGENT_FILE_MAX_TEXT_BYTES];
	} entry;
	struct stat status = { 0 }, target = { 0 };
	char link[PATH_MAX] = "";

	if (lstat(path, &status) < 0 && !change)
		return fail_errno(err, "cannot find %s", path);
	if (S_ISLNK(status.st_mode) && readlink(path, link, sizeof(link) - 1) > 0)
		stat(path, &target);
	int size = snprintf(entry.texts, sizeof(entry.texts), "%s%c%s%c%s%c%s", path, '\0',
			    user_name(status.st_uid), '\0', user_group_name(status.st_gid), '\0',
			    link);
	entry.head = (struct agent_file_entry){
		.text_bytes = (uint32_t)size + 1,
		.change = change,
		.mode = status.st_mode,
		.target_mode = target.st_mode,
		.uid = status.st_uid,
		.gid = status.st_gid,
		.size = (uint64_t)status.st_size,
		.modified_at_ms = (uint64_t)MAX(status.st_mtim.tv_sec, 0) * MS_PER_S +
				  (uint64_t)status.st_mtim.tv_nsec / NS_PER_MS,
	};
	return fd_write_all(STDOUT_FILENO, &entry, sizeof(entry.head) + entry.head.text_bytes) < 0
		       ? fail_errno(err, "cannot tell of %s", path)
		       : 0;
}

int request_describe_directory(const char *path, struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = opendir(path);

	return listing ? request_describe(path, AGENT_FILE_UNCHANGED, err)
		       : fail_errno(err, "cannot open the directory %s", path);
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare(const struct dirent **one, const struct dirent **other)
{
	return strcmp((*one)->d_name, (*other)->d_name);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int request_walk(const char *path, uint64_t depth, request_visit_fn *visit, struct error *err)
{
	struct dirent **children = NULL;
	int count = scandir(path, &children, is_child, compare), result = 0;

	for (int i = 0; i < count && result == 0; i++) {
		AUTO_FREE struct dirent *child = children[i];
		AUTO_FREE char *below = NULL;
		struct stat status;

		if (asprintf(&below, "%s/%s", path[1] ? path : "", child->d_name) < 0)
			return fail_errno(err, "cannot list %s", path);
		if (lstat(below, &status) < 0)
			continue;
		if (visit(below, S_ISDIR(status.st_mode), err) < 0)
			result = errno == ENOENT ? 0 : -1;
		else if (S_ISDIR(status.st_mode) && depth > 1)
			result = request_walk(below, depth - 1, visit, err);
	}
	free(children);
	return result;
}
