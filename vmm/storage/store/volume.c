#include "volume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "free_space.h"
#include "record.h"
#include "text.h"

/* The kernel releases a killed monitor's locks a moment after it has ended. */
#define BUSY_GRACE_MS 500
#define RESERVE_BYTES (16 * MIB)

static bool tidy_path(char *path, char *tidy, size_t capacity)
{
	char *rest;

	if (path[0] != '/')
		return false;
	for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
		if (strcmp(part, ".") == 0 || strcmp(part, "..") == 0 ||
		    !text_append(tidy, capacity, "/%s", part))
			return false;
	return tidy[0];
}

int volume_parse(const char *text, struct volume_use *use, struct error *err)
{
	AUTO_FREE char *copy = strdup(text);
	char *path = copy;

	if (!copy)
		return fail(err, "out of memory");
	*use = (struct volume_use){ .read_only = !text_cut_suffix(copy, ":rw") &&
						 text_cut_suffix(copy, ":ro") };
	const char *name = strsep(&path, ":");
	if (!path)
		return fail_as(err, VMM_ERROR_INVALID, "`--volume` %s is not NAME:PATH[:ro]", text);
	if (strchr(name, '/') || name[0] == '.')
		return fail_as(
			err, VMM_ERROR_INVALID,
			"`--volume` %s: no host directory can be shared; use `--copy-in`, or "
			"`vmm volume create`",
			text);
	if (home_check_name("volume", name, err) < 0)
		return -1;
	text_append(use->name, sizeof(use->name), "%s", name);
	if (strchr(path, ':') || !tidy_path(path, use->path, sizeof(use->path)))
		return fail_as(
			err, VMM_ERROR_INVALID,
			"`--volume` %s needs a plain absolute path below /, such as /data, and "
			"then :ro or nothing",
			text);
	return 0;
}

static int open_in(int volumes, const char *name, bool read_only, struct error *err)
{
	char file[NAME_MAX];
	struct stat opened, named;

	if (home_check_name("volume", name, err) < 0)
		return -1;
	snprintf(file, sizeof(file), "%s" VOLUME_SUFFIX, name);
	AUTO_CLOSE int fd =
		openat(volumes, file, (read_only ? O_RDONLY : O_RDWR) | O_NOFOLLOW | O_CLOEXEC);
	/* It may have been removed while we waited. On NFS, an open file still has a link then. */
	if (fd >= 0 && fd_lock(fd, read_only ? LOCK_SH : LOCK_EX, BUSY_GRACE_MS) == 0 &&
	    fstat(fd, &opened) == 0 && fstatat(volumes, file, &named, 0) == 0) {
		if (opened.st_ino == named.st_ino)
			return fd_take(&fd);
		errno = ENOENT;
	}
	if (errno == ENOENT)
		return fail_as(
			err, VMM_ERROR_NOT_FOUND,
			"there is no volume %s; see `vmm volume ls`, and `vmm volume create`",
			name);
	if (errno == EWOULDBLOCK)
		return fail_as(err, VMM_ERROR_STATE,
			       "the volume %s is in use, and can have one writer or many readers "
			       "(:ro); see `vmm volume ls`",
			       name);
	return fail_errno(err, "cannot open the volume %s", name);
}

int volume_open(const char *name, bool read_only, struct error *err)
{
	AUTO_CLOSE int volumes = home_open(HOME_VOLUMES, err);

	return volumes < 0 ? -1 : open_in(volumes, name, read_only, err);
}

int volume_make_reserve(void)
{
	struct error ignored;
	AUTO_CLOSE int volumes = home_open(HOME_VOLUMES, &ignored);
	AUTO_CLOSE int fd = openat(volumes, ".", O_TMPFILE | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	if (fd < 0 || free_space_check(fd, RESERVE_BYTES, &ignored) < 0 ||
	    fallocate(fd, 0, 0, RESERVE_BYTES) < 0)
		return -1;
	return fd_take(&fd);
}

static int add_user(struct volume_usage *usage, const char *item, const char *sandbox)
{
	struct volume_user *items = reallocarray(usage->items, usage->count + 1, sizeof(*items));

	if (!items)
		return -1;
	usage->items = items;
	struct volume_user *user = &items[usage->count++];
	snprintf(user->volume, sizeof(user->volume), "%.*s", (int)strcspn(item, ":"), item);
	snprintf(user->sandbox, sizeof(user->sandbox), "%s", sandbox);
	return 0;
}

static int add_sandbox(void *usage, int sandboxes, const char *name, struct error *err)
{
	struct record record;
	struct error ignored;
	int result = 0;

	if (record_examine(sandboxes, name, &record, &ignored) < 0)
		return 0;
	FOR_EACH_TEXT (item, record.config.volumes)
		if (add_user(usage, *item, name) < 0)
			result = fail(err, "out of memory");
	record_free(&record);
	return result;
}

int volume_find_usage(struct volume_usage *usage, struct error *err)
{
	*usage = (struct volume_usage){ 0 };
	return home_walk(HOME_SANDBOXES, add_sandbox, usage, err);
}

const char **volume_users(const struct volume_usage *usage, const char *name, struct error *err)
{
	const char **users = calloc(usage->count + 1, sizeof(*users)), **next = users;

	if (!users)
		error_set(err, 0, "out of memory");
	for (size_t i = 0; users && i < usage->count; i++)
		if (strcmp(usage->items[i].volume, name) == 0)
			*next++ = usage->items[i].sandbox;
	return users;
}

static int check_unused(const char *name, struct error *err)
{
	struct volume_usage usage;
	int result = volume_find_usage(&usage, err);

	for (size_t i = 0; result == 0 && i < usage.count; i++)
		if (strcmp(usage.items[i].volume, name) == 0)
			result = fail_as(
				err, VMM_ERROR_STATE,
				"the volume %s is in use by the sandbox %s; remove that first",
				name, usage.items[i].sandbox);
	free(usage.items);
	return result;
}

int volume_remove(const char *name, struct error *err)
{
	AUTO_CLOSE int volumes = home_open(HOME_VOLUMES, err);
	char file[NAME_MAX];

	if (volumes < 0)
		return -1;
	/*
	 * A new sandbox writes its record before it takes this lock, so either we see its record or
	 * it finds the volume gone.
	 */
	AUTO_CLOSE int lock = open_in(volumes, name, false, err);
	if ((lock < 0 && err->code != VMM_ERROR_STATE) || check_unused(name, err) < 0 || lock < 0)
		return -1;
	snprintf(file, sizeof(file), "%s" VOLUME_SUFFIX, name);
	return unlinkat(volumes, file, 0) < 0 ? fail_errno(err, "cannot remove the volume %s", name)
					      : 0;
}
