#include "image_use.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "fd.h"
#include "snapshot.h"
#include "text.h"
#include "tree.h"

/* SANDBOX is NULL if it is a snapshot or an image that needs the disk. */
static int add_user(struct image_usage *usage, const struct record *sandbox, const char *disk,
		    struct error *err)
{
	struct image_user *items = reallocarray(usage->items, usage->count + 1, sizeof(*items));

	if (!items)
		return fail(err, "out of memory");
	usage->items = items;
	struct image_user *user = &items[usage->count++];
	*user = (struct image_user){ 0 };
	snprintf(user->disk, sizeof(user->disk), "%s", disk);
	if (!sandbox)
		return 0;
	snprintf(user->sandbox, sizeof(user->sandbox), "%s", sandbox->config.name);
	snprintf(user->image, sizeof(user->image), "%s", sandbox->config.image ?: "");
	snprintf(user->digest, sizeof(user->digest), "%s", sandbox->image_digest ?: "");
	return 0;
}

static int count_sandbox(void *context, int sandboxes, const char *name, struct error *err)
{
	struct image_usage *usage = context;
	struct record record;
	int result = 0;

	if (record_examine(sandboxes, name, &record, err) < 0)
		return err->code == VMM_ERROR_NOT_FOUND || err->code == VMM_ERROR_INVALID ? 0 : -1;
	usage->is_incomplete |= record.damaged;
	if (record.image_disk && (record.has_supervisor || !record_is_garbage(&record)))
		result = add_user(usage, &record, record.image_disk, err);
	record_free(&record);
	return result;
}

/* A snapshot keeps its image's disk, even after the image has been removed. */
static int count_snapshot(void *context, int snapshots, const char *name, struct error *err)
{
	struct image_usage *usage = context;
	AUTO_FREE_CHECKPOINT struct checkpoint checkpoint = { 0 };
	AUTO_CLOSE int directory = tree_open(snapshots, name);

	if (directory < 0)
		return 0;
	usage->is_incomplete |= checkpoint_load(directory, &checkpoint, false, err) < 0;
	return checkpoint.record.image_disk
		       ? add_user(usage, NULL, checkpoint.record.image_disk, err)
		       : 0;
}

int image_find_usage(struct image_usage *usage, struct error *err)
{
	*usage = (struct image_usage){ 0 };
	return home_walk(HOME_SANDBOXES, count_sandbox, usage, err);
}

const char **image_users(const struct image_usage *usage, const char *name, const char *digest,
			 struct error *err)
{
	const char **users = calloc(usage->count + 1, sizeof(*users)), **next = users;

	if (!users)
		error_set(err, 0, "out of memory");
	for (size_t i = 0; users && i < usage->count; i++)
		if ((!digest || strcmp(usage->items[i].digest, digest) == 0) &&
		    reference_is_same(usage->items[i].image, name))
			*next++ = usage->items[i].sandbox;
	return users;
}

static bool has_suffix(const char *file, const char *suffix)
{
	return strcmp(strrchr(file, '.') ?: "", suffix) == 0;
}

static int count_image(void *context, int store, const char *file, struct error *err)
{
	struct image_usage *usage = context;
	AUTO_FREE_IMAGE struct image image = { 0 };

	if (!has_suffix(file, IMAGE_SUFFIX))
		return 0;
	if (image_read_file(store, file, &image, err) == 0)
		return add_user(usage, NULL, image.disk, err);
	usage->is_incomplete = true;
	return 0;
}

static bool is_garbage(const struct image_usage *usage, int store, const char *file)
{
	if (file[0] == '.') {
		AUTO_CLOSE int draft =
			openat(store, file, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		return draft >= 0 && flock(draft, LOCK_EX | LOCK_NB) == 0;
	}
	for (size_t i = 0; i < usage->count; i++)
		if (text_after(file, usage->items[i].disk))
			return false;
	return !usage->is_incomplete && has_suffix(file, IMAGE_DISK_SUFFIX);
}

static int remove_garbage(const struct image_usage *usage, int store, struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(store, ".");

	if (!listing)
		return fail_errno(err, "cannot list the images in " HOME_IN_WORDS);
	for (const char *file; (file = tree_next(listing));)
		if (is_garbage(usage, store, file) && tree_remove(store, file) < 0)
			return fail_errno(
				err, "cannot remove " HOME_IMAGES "/%s from " HOME_IN_WORDS, file);
	return 0;
}

int image_prune(int store, struct error *err)
{
	struct image_usage usage;
	bool failed = image_find_usage(&usage, err) < 0 ||
		      home_walk(HOME_SNAPSHOTS, count_snapshot, &usage, err) < 0 ||
		      home_walk(HOME_IMAGES, count_image, &usage, err) < 0 ||
		      remove_garbage(&usage, store, err) < 0;

	free(usage.items);
	return failed ? -1 : 0;
}

static int check_unused(int store, const char *name, struct error *err)
{
	AUTO_FREE_IMAGE struct image image = { 0 };
	bool is_read = image_read(store, name, &image, err) == 0;

	if (!is_read && err->code == VMM_ERROR_NOT_FOUND)
		return -1;
	struct image_usage usage;
	AUTO_FREE const char **users =
		image_find_usage(&usage, err) < 0
			? NULL
			: image_users(&usage, name, is_read ? image.digest : NULL, err);
	int result =
		!users	   ? -1
		: users[0] ? fail_as(err, VMM_ERROR_STATE,
				     "the image %s is in use by the sandbox %s; remove that first",
				     name, users[0])
			   : 0;

	free(usage.items);
	return result;
}

int image_remove(const char *name, struct error *err)
{
	char file[NAME_MAX + 1];
	AUTO_CLOSE int store =
		image_name_file(name, file, err) < 0 ? -1 : image_lock_store(LOCK_EX, err);

	if (store < 0 || check_unused(store, name, err) < 0)
		return -1;
	/* The name's removal is synced first, so that no crash leaves it without its disk. */
	if (unlinkat(store, file, 0) == 0 && fsync(store) == 0)
		return image_prune(store, err);
	return fail_errno(err, "cannot remove the image %s", name);
}
