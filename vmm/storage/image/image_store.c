#include "image_store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "digest.h"
#include "fd.h"
#include "image_use.h"
#include "pages.h"
#include "progress.h"

/* A layer records its parent's modification time, so a disk must always get the same one. */
#define DISK_TIME 946684800

static struct draft {
	int fd;
	char name[1 + HOME_ID_LENGTH + 1];
} drafts[8];

static int draft_directory = -1;

static int cannot_write(struct error *err)
{
	return fail_errno(err, "cannot write to the images in " HOME_IN_WORDS);
}

/* The caller has locked the store, so nobody removes the file before it has its own lock. */
static int make_draft(int store, struct draft *draft, struct error *err)
{
	draft->name[0] = '.';
	home_new_id(draft->name + 1);
	draft->fd = openat(store, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return draft->fd < 0 || flock(draft->fd, LOCK_EX) < 0 ? cannot_write(err) : draft->fd;
}

int image_store_open_draft(struct error *err)
{
	AUTO_CLOSE int store = image_lock_store(LOCK_SH, err);

	if (store < 0 ||
	    (draft_directory < 0 && (draft_directory = home_open(HOME_IMAGES, err)) < 0))
		return -1;
	FOR_EACH (draft, drafts)
		if (!draft->name[0])
			return make_draft(store, draft, err);
	return fail(err, "there are too many drafts");
}

int image_store_open_scratch(struct error *err)
{
	AUTO_CLOSE int store = image_lock_store(LOCK_SH, err);
	struct draft draft;

	if (store < 0 || make_draft(store, &draft, err) < 0)
		return -1;
	unlinkat(store, draft.name, 0);
	return draft.fd;
}

void image_store_remove_drafts(void)
{
	FOR_EACH (draft, drafts) {
		if (!draft->name[0])
			continue;
		unlinkat(draft_directory, draft->name, 0);
		draft->name[0] = '\0';
		fd_close(&draft->fd);
	}
}

/* Hashes the offset and the bytes of each block that is not all zeros, and then the size. */
static int hash_disk(int disk, char digest[DIGEST_BYTES], struct error *err)
{
	static _Alignas(uint64_t) char blocks[64][PAGE_BYTES];
	AUTO_FREE_HASH struct hash hash = { 0 };
	uint64_t done = 0;
	struct stat status;

	if (hash_begin(&hash, DIGEST_DEFAULT, err) < 0)
		return -1;
	if (fstat(disk, &status) < 0)
		return cannot_write(err);
	for (off_t at = 0; (at = lseek(disk, at, SEEK_DATA)) >= 0;) {
		at -= at % (off_t)PAGE_BYTES;
		memset(blocks, 0, sizeof(blocks));
		if (fd_read_at(disk, blocks, sizeof(blocks), (uint64_t)at) < 0)
			return cannot_write(err);
		FOR_EACH (block, blocks) {
			if (!page_is_zero(*block)) {
				hash_add(&hash, &at, sizeof(at));
				hash_add(&hash, *block, PAGE_BYTES);
				done += PAGE_BYTES;
			}
			at += (off_t)PAGE_BYTES;
		}
		progress_report("storing", done, (uint64_t)status.st_blocks * DEV_BSIZE);
	}
	if (errno != ENXIO)
		return cannot_write(err);
	hash_add(&hash, &status.st_size, sizeof(status.st_size));
	hash_end(&hash, digest);
	return 0;
}

static int hash_image(const struct image *image, char digest[DIGEST_BYTES], struct error *err)
{
	const struct image identity = { .disk = image->disk, .settings = image->settings };
	AUTO_FREE char *text = NULL;
	struct hash hash;
	size_t size;

	if (fields_write(image_fields, &identity, &text, &size, err) < 0 ||
	    hash_begin(&hash, DIGEST_DEFAULT, err) < 0)
		return -1;
	hash_add(&hash, text, size);
	hash_end(&hash, digest);
	return 0;
}

/* A disk that is already stored is replaced anyway, which repairs it if it was damaged. */
static int rename_draft(int store, int fd, const char *file, struct error *err)
{
	FOR_EACH (draft, drafts)
		if (draft->name[0] && draft->fd == fd &&
		    renameat(store, draft->name, store, file) == 0 && fsync(store) == 0)
			return 0;
	return cannot_write(err);
}

/* Returns a draft that holds the image's record. */
static int write_record(struct image *image, struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	image->created_at_ms = clock_wall_ms();
	if (fields_write(image_fields, image, &text, &size, err) < 0)
		return -1;
	if (size > IMAGE_MAX_BYTES)
		return fail(err, "the image's settings are too large");
	int fd = image_store_open_draft(err);
	return fd >= 0 && (fd_write_all(fd, text, size) < 0 || fsync(fd) < 0) ? cannot_write(err)
									      : fd;
}

int image_store_add(struct image image, int disk, struct error *err)
{
	char of_disk[DIGEST_BYTES], of_image[DIGEST_BYTES], file[NAME_MAX + 1], disk_file[NAME_MAX];
	const struct timespec times[2] = { { DISK_TIME, 0 }, { DISK_TIME, 0 } };
	struct error ignored;

	image.format = IMAGE_FORMAT;
	image.digest = of_image;
	image.disk = of_disk + strlen(DIGEST_DEFAULT);
	/* Start writing the disk out now, so that the storage works while we hash. */
	sync_file_range(disk, 0, 0, SYNC_FILE_RANGE_WRITE);
	if (image_name_file(image.name, file, err) < 0 || hash_disk(disk, of_disk, err) < 0 ||
	    hash_image(&image, of_image, err) < 0)
		return -1;
	if (futimens(disk, times) < 0 || fchmod(disk, S_IRUSR) < 0 || fsync(disk) < 0)
		return cannot_write(err);
	snprintf(disk_file, sizeof(disk_file), "%s" IMAGE_DISK_SUFFIX, image.disk);
	int record = write_record(&image, err);
	AUTO_CLOSE int store = record < 0 ? -1 : image_lock_store(LOCK_EX, err);
	if (store < 0)
		return -1;
	bool failed = rename_draft(store, disk, disk_file, err) < 0 ||
		      rename_draft(store, record, file, err) < 0;
	image_prune(store, &ignored);
	return failed ? -1 : 0;
}

static bool is_from(int store, const char *name, const char *manifest, struct image *image)
{
	struct error ignored;

	if (image_read(store, name, image, &ignored) < 0)
		return false;
	AUTO_CLOSE int disk = image_open_disk(image->disk, &ignored);
	return disk >= 0 && image->manifest && strcmp(image->manifest, manifest) == 0;
}

int image_store_renew(const char *name, const char *manifest, struct error *err)
{
	AUTO_FREE_IMAGE struct image image = { 0 }, still = { 0 };
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);
	char file[NAME_MAX + 1];

	if (store < 0 || image_name_file(name, file, err) < 0)
		return -1;
	if (!is_from(store, name, manifest, &image))
		return 0;
	int record = write_record(&image, err);
	AUTO_CLOSE int locked = record < 0 ? -1 : image_lock_store(LOCK_EX, err);
	if (locked < 0)
		return -1;
	if (!is_from(locked, name, manifest, &still) || strcmp(still.disk, image.disk) != 0)
		return 0;
	return rename_draft(locked, record, file, err) < 0 ? -1 : 1;
}
