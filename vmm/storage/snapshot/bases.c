#include "bases.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"
#include "image.h"
#include "text.h"
#include "volume.h"

static int as_invalid(struct error *err)
{
	err->code = VMM_ERROR_INVALID;
	return -1;
}

/* A path must mean the same file to every process that opens it later. */
static int open_as(const char *path, uint64_t flags)
{
	const struct open_how how = { .flags = flags | O_CLOEXEC,
				      .resolve = RESOLVE_NO_MAGICLINKS };

	errno = ENOENT;
	return path[0] == '/' ? (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how)) : -1;
}

static bool is_disk(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode));
}

/* A stranger may have chosen PATH, and opening some devices has side effects. */
static int open_path(const char *path)
{
	AUTO_CLOSE int place = open_as(path, O_PATH);

	return place >= 0 && is_disk(place) ? open_as(path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
					    : fd_take(&place);
}

/* FD is -1 to open PATH. */
static int add(struct bases *bases, unsigned kind, const char *what, const char *path, int fd,
	       struct error *err)
{
	struct base *base = &bases->items[bases->count];

	if (bases->count == ARRAY_LEN(bases->items))
		return fail(err, "it has too many disks");
	*base = (struct base){ fd < 0 ? open_path(path) : fd, .kind = kind, .option = "" };
	if (base->fd < 0)
		return fail_errno(err, "cannot open its %s %s", what, path);
	if (!is_disk(base->fd))
		return fail(err, "its %s %s is not a regular file", what, path);
	text_append(base->title, sizeof(base->title), "%s %s", what, path);
	bases->count++;
	return 0;
}

static int add_root(struct bases *bases, const struct record *record, struct error *err)
{
	if (!record->image_disk)
		return add(bases, BASE_DISK, "base image", record->config.rootfs, -1, err);
	int fd = image_open_disk(record->image_disk, err);
	if (fd < 0 && errno == ENOENT)
		return fail(
			err,
			"its base image %s is missing or has changed; pull or import the one whose "
			"digest is %s",
			record->config.image, record->image_digest ?: "unknown");
	return fd < 0 ? -1 : add(bases, BASE_IMAGE, "base image", record->config.image, fd, err);
}

static int add_disk(struct bases *bases, const char *option, struct error *err)
{
	char path[PATH_MAX] = "";

	text_append(path, sizeof(path), "%s", option);
	bool is_read = !text_cut_suffix(path, ":rw") && text_cut_suffix(path, ":ro");
	return add(bases, is_read ? BASE_DISK : BASE_WRITTEN_DISK, "disk", path, -1, err);
}

/* Its lock is not taken, since the sandbox may have it. */
static int add_volume(struct bases *bases, const char *option, struct error *err)
{
	struct volume_use use;
	char path[PATH_MAX];

	if (volume_parse(option, &use, err) < 0 || home_find(path, err) < 0)
		return -1;
	text_append(path, sizeof(path), "/" HOME_VOLUMES "/%s" VOLUME_SUFFIX, use.name);
	return add(bases, use.read_only ? BASE_DISK : BASE_WRITTEN_DISK, "volume", path, -1, err);
}

static int add_disks(struct bases *bases, const struct record *record, struct error *err)
{
	bases->count = 0;
	if (add_root(bases, record, err) < 0)
		return -1;
	FOR_EACH_TEXT (option, record->config.disks) {
		if (add_disk(bases, *option, err) < 0)
			return -1;
		bases->items[bases->count - 1].option = *option;
	}
	FOR_EACH_TEXT (option, record->config.volumes) {
		if (add_volume(bases, *option, err) < 0)
			return -1;
		bases->items[bases->count - 1].option = *option;
	}
	return 0;
}

static int check_base(const struct base *base, const struct checkpoint *checkpoint, int directory,
		      struct error *err)
{
	if (!base->option[0])
		return content_check_root(base->fd, &checkpoint->record, checkpoint, directory,
					  err);
	if (base->kind != BASE_WRITTEN_DISK)
		return content_check_disk(base->fd, base->option, checkpoint, err);
	/* A disk that the guest writes is the one that it has locked. */
	return flock(base->fd, LOCK_SH | LOCK_NB) < 0
		       ? 0
		       : fail(err, "has changed: it is not the file that the guest writes");
}

int bases_open(struct bases *bases, const struct checkpoint *checkpoint, int directory,
	       struct error *err)
{
	if (add_disks(bases, &checkpoint->record, err) < 0)
		return as_invalid(err);
	for (const struct base *base = bases->items; base < bases->items + bases->count; base++) {
		if (check_base(base, checkpoint, directory, err) < 0) {
			error_prefix(err, "its %s ", base->title);
			return as_invalid(err);
		}
	}
	return 0;
}

static int note_digest(struct base *base, struct error *err)
{
	char digest[FINGERPRINT_BYTES];

	if (content_take_digest(base->fd, digest, err) < 0)
		return -1;
	if (base->digest_stamp)
		return strcmp(digest, base->digest) == 0 ? 0
							 : fail(err, "has changed during the save");
	memcpy(base->digest, digest, sizeof(digest));
	base->digest_stamp = content_make_stamp(digest, base->option);
	return base->digest_stamp ? 0 : fail_errno(err, "cannot be recorded");
}

const char *const *bases_stamp(struct bases *bases, struct error *err)
{
	const char **next = bases->marks;

	for (struct base *base = bases->items; base < bases->items + bases->count; base++) {
		checkpoint_stamp(base->fd, base->mark);
		if (base->kind != BASE_BOOT_FILE)
			*next++ = base->mark;
		if (base->kind != BASE_DISK || bases->is_temporary)
			continue;
		if (note_digest(base, err) < 0) {
			error_prefix(err, "its %s ", base->title);
			return NULL;
		}
		*next++ = base->digest_stamp;
	}
	*next = NULL;
	return bases->marks;
}

const char *const *bases_digest(struct bases *bases, const struct record *record, struct error *err)
{
	const struct vmm_config *config = &record->config;
	const char **next = bases->marks;

	if ((config->kernel && !image_names_kernel(config->kernel) &&
	     add(bases, BASE_BOOT_FILE, "kernel", config->kernel, -1, err) < 0) ||
	    (config->initrd && add(bases, BASE_BOOT_FILE, "initrd", config->initrd, -1, err) < 0))
		return NULL;
	for (struct base *base = bases->items; base < bases->items + bases->count; base++) {
		snprintf(base->mark, sizeof(base->mark), "%s", record->image_disk ?: "");
		*next++ = base->mark;
		if (base->kind != BASE_IMAGE && blocks_digest(base->fd, base->mark, err) < 0) {
			error_prefix(err, "its %s: ", base->title);
			return NULL;
		}
	}
	*next = NULL;
	return bases->marks;
}

int bases_accept(struct bases *bases, const struct checkpoint *checkpoint, struct error *err)
{
	const char *const *theirs = checkpoint->digests;

	if (add_disks(bases, &checkpoint->record, err) < 0 ||
	    !bases_digest(bases, &checkpoint->record, err))
		return as_invalid(err);
	for (const struct base *base = bases->items; base < bases->items + bases->count;
	     base++, theirs++)
		if (base->kind == BASE_WRITTEN_DISK || !theirs || !*theirs ||
		    strcmp(*theirs, base->mark) != 0)
			return fail_as(err, VMM_ERROR_INVALID,
				       "its %s has changed: it does not hold what the sandbox had",
				       base->title);
	return 0;
}

struct backing bases_disk(const struct bases *bases, const struct checkpoint *checkpoint,
			  int directory)
{
	int image = bases->items[0].fd;
	uint64_t size = MAX((uint64_t)lseek(image, 0, SEEK_END), checkpoint->disk_bytes);

	return (struct backing){ directory, image, align_up(size, LAYER_BLOCK) };
}

int bases_move_root(struct checkpoint *checkpoint, const char *rootfs, struct error *err)
{
	struct vmm_config *config = &checkpoint->record.config;

	if (rootfs && config->image)
		return fail_as(err, VMM_ERROR_INVALID,
			       "its root is the image %s, so `--rootfs` does not apply",
			       config->image);
	config->rootfs = rootfs ?: config->rootfs;
	return 0;
}
