#include "disks.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chain.h"
#include "content.h"
#include "disk_magic.h"
#include "fd.h"
#include "host.h"
#include "image.h"
#include "layer.h"
#include "text.h"
#include "volume.h"
#include "wire.h"

#define RELEASE_TIMEOUT_MS 10000

static int open_image(const char *path, bool is_root, bool writable, struct error *err)
{
	const char *what = is_root ? "the root" : "the disk";
	AUTO_CLOSE int fd = host_open_input(what, path, writable ? O_RDWR : O_RDONLY, err);

	if (fd < 0)
		return -1;
	if (disk_magic_check(fd, is_root, err) < 0)
		return fail_within(err, "%s %s ", what, path);

	if (flock(fd, (writable ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
		return fd_take(&fd);
	if (errno == EWOULDBLOCK)
		return fail(err,
			    "%s %s is locked: it is in use, and a disk that is written cannot be "
			    "shared",
			    what, path);
	/* Some file systems have no locks. A reader can do without. */
	return writable ? fail_errno(err, "cannot lock %s %s", what, path) : fd_take(&fd);
}

/* Returns the next disk's index. */
static int add_slot(struct monitor_config *monitor, struct error *err)
{
	if (monitor->boot.disks == LAYOUT_MAX_DISKS)
		return fail(err, "too many disks: the limit is %d, with the root and the volumes",
			    LAYOUT_MAX_DISKS);
	return (int)monitor->boot.disks++;
}

static int add_scratch_layer(struct monitor_config *monitor, int index, struct error *err)
{
	int *layer = &monitor->fds[MONITOR_FD_LAYERS + index];

	monitor->disks[index].scratch = true;
	*layer = host_open_scratch(err);
	return *layer < 0 ? -1 : layer_create(*layer, monitor->fds[MONITOR_FD_IMAGES + index], err);
}

/* Even to be read, an ext4 whose last writer crashed must replay its journal, which is a write. */
static int make_read_only(struct monitor_config *monitor, int index, struct error *err)
{
	if (disk_magic_needs_recovery(monitor->fds[MONITOR_FD_IMAGES + index]))
		return add_scratch_layer(monitor, index, err);
	monitor->disks[index].read_only = true;
	return 0;
}

static int lock_layer(int layer, struct error *err)
{
	if (fd_lock(layer, LOCK_EX, RELEASE_TIMEOUT_MS) == 0)
		return 0;
	return errno == EWOULDBLOCK ? fail(err, "a process still has the sandbox's disk open")
				    : fail_errno(err, "cannot lock the sandbox's disk");
}

int disks_await_release(const struct record *record, int directory, struct error *err)
{
	/* NFS gives an exclusive lock only on a descriptor that may write. */
	AUTO_CLOSE int layer =
		openat(directory, record_top(record), O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	return layer < 0 ? 0 : lock_layer(layer, err);
}

/* Returns 1 if a guest has used the layer before. */
static int add_persistent_layer(const struct plan *plan, struct monitor_config *monitor,
				struct error *err)
{
	int *layer = &monitor->fds[MONITOR_FD_LAYERS];

	*layer = openat(plan->directory, record_top(plan->record), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (*layer < 0)
		return fail_errno(err, "cannot open the sandbox's disk");
	if (lock_layer(*layer, err) < 0)
		return -1;
	if (lseek(*layer, 0, SEEK_END) > 0)
		return 1;
	if (layer_create(*layer, monitor->fds[MONITOR_FD_IMAGES], err) < 0)
		return fail_within(err, "in " HOME_IN_WORDS ", ");
	return fsync(*layer) < 0 ? fail_errno(err, "cannot write the sandbox's disk") : 0;
}

static int size_root(const struct plan *plan, bool has_data, struct monitor_config *monitor,
		     FILE *setup, struct error *err)
{
	const struct vmm_config *config = &plan->record->config;
	int image = monitor->fds[MONITOR_FD_IMAGES];
	uint64_t least = (uint64_t)lseek(image, 0, SEEK_END);
	uint64_t size =
		(plan_is_warm(plan) ? plan->saved->disk_bytes : config->disk_bytes) ?: least;

	if (size < least)
		return fail(err, "`--disk-size` is less than the root's image, which has %luM",
			    align_up(least, MIB) / MIB);
	if (size > least) {
		size = align_up(size, LAYER_BLOCK);
		monitor->disks[0].size = size;
		/* If the disk has data, the guest boots even if its file system cannot grow. */
		fprintf(setup, WIRE_SETUP_GROW "=%s%c", has_data ? "try" : "must", '\0');
	}
	return layer_grow(monitor->fds[MONITOR_FD_LAYERS], image, size, err) < 0
		       ? fail_within(err,
				     "cannot use the root %s: ", config->rootfs ?: config->image)
		       : 0;
}

static int open_root(const struct record *record, struct error *err)
{
	const char *path = record->config.rootfs;
	struct stat status;

	if (record->image_disk)
		return image_open_disk(record->image_disk, err);
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return fail(err, "the root %s is a directory; " MAKE_IMAGE, path);
	return open_image(path, true, false, err);
}

int disks_open_chain(int directory, const char *text, int *fds, struct error *err)
{
	static_assert(CHAIN_MAX - 1 == LAYER_MAX_FROZEN, "a chain that is parsed fits a monitor");
	struct chain chain;

	if (chain_parse(text, &chain, err) < 0)
		return -1;
	FOR_EACH_LINK (link, &chain)
		if ((*fds++ = chain_open(directory, link, err)) < 0)
			return -1;
	return 0;
}

int disks_add_layer(const struct record *record, const struct monitor_config *running,
		    int directory, const char *file, struct error *err)
{
	AUTO_CLOSE int opened = running ? -1 : open_root(record, err);
	int image = running ? running->fds[MONITOR_FD_IMAGES] : opened;

	if (image < 0)
		return -1;
	AUTO_CLOSE int layer = openat(directory, file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (layer >= 0 && (lock_layer(layer, err) < 0 || layer_create(layer, image, err) < 0 ||
			   layer_grow(layer, image, running ? running->disks[0].size : 0, err) < 0))
		return fail_within(err, "in " HOME_IN_WORDS ", ");
	return layer < 0 || fsync(layer) < 0 ? fail_errno(err, "cannot write to " HOME_IN_WORDS)
					     : fd_take(&layer);
}

static int check_root(int fd, const struct record *record, const struct checkpoint *saved,
		      int directory, struct error *err)
{
	return content_check_root(fd, record, saved, directory, err) < 0
		       ? fail_within(err, "the base image %s ",
				     record->config.rootfs ?: record->config.image)
		       : 0;
}

int disks_check_root(const struct record *record, int directory, struct error *err)
{
	AUTO_CLOSE int fd = open_root(record, err);

	return fd < 0 ? -1 : check_root(fd, record, NULL, directory, err);
}

static int explain_missing_root(const struct plan *plan, struct error *err)
{
	const struct record *record = plan->record;

	if (errno == ENOENT && record->config.rootfs && record->is_persistent)
		text_append(err->text, sizeof(err->text),
			    "; if it has moved, use: `vmm update %s --rootfs FILE`",
			    record->config.name);
	else if (errno == ENOENT && record->config.rootfs && record->config.from)
		text_append(err->text, sizeof(err->text), "; if it has moved, give `--rootfs` too");
	return plan->saved ? fail_within(err, "the saved guest needs its base image: ") : -1;
}

static int add_root(const struct plan *plan, struct monitor_config *monitor, FILE *setup,
		    struct error *err)
{
	const struct record *record = plan->record;
	const struct vmm_config *config = &record->config;

	monitor->boot.disks = 1;
	monitor->fds[MONITOR_FD_IMAGES] = open_root(record, err);
	if (monitor->fds[MONITOR_FD_IMAGES] < 0)
		return explain_missing_root(plan, err);
	if ((plan->saved || (record->is_persistent && !config->read_only)) &&
	    check_root(monitor->fds[MONITOR_FD_IMAGES], record, plan->saved, plan->directory, err) <
		    0)
		return -1;
	if (config->read_only) {
		fprintf(setup, WIRE_SETUP_READ_ONLY "=1%c", '\0');
		return make_read_only(monitor, 0, err);
	}
	if (disks_open_chain(plan->directory, record->frozen, monitor->fds + MONITOR_FD_FROZEN,
			     err) < 0)
		return fail_within(err, "cannot use the saved disk: ");
	int result = plan->is_persistent || config->evidence
			     ? add_persistent_layer(plan, monitor, err)
			     : add_scratch_layer(monitor, 0, err);
	return result < 0 ? -1 : size_root(plan, result || record->frozen, monitor, setup, err);
}

static int add_disk(const char *name, struct monitor_config *monitor, struct error *err)
{
	AUTO_FREE char *path = strdup(name);
	int index = path ? add_slot(monitor, err) : fail(err, "out of memory");

	if (index < 0)
		return -1;
	bool read_only = !text_cut_suffix(path, ":rw") && text_cut_suffix(path, ":ro");
	monitor->disks[index].read_only = read_only;
	monitor->fds[MONITOR_FD_IMAGES + index] = open_image(path, false, !read_only, err);
	return monitor->fds[MONITOR_FD_IMAGES + index] < 0 ? -1 : 0;
}

static int add_volume(const struct volume_use *use, struct monitor_config *monitor, FILE *setup,
		      struct error *err)
{
	int index = add_slot(monitor, err);

	if (index < 0)
		return -1;
	monitor->fds[MONITOR_FD_IMAGES + index] = volume_open(use->name, use->read_only, err);
	if (monitor->fds[MONITOR_FD_IMAGES + index] < 0)
		return -1;
	fprintf(setup, WIRE_SETUP_VOLUME "%c=%s%s%c", 'a' + index, use->read_only ? "ro" : "rw",
		use->path, '\0');
	return use->read_only ? make_read_only(monitor, index, err) : 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct volume_use *)a)->path, ((const struct volume_use *)b)->path);
}

/* Volumes are sorted by path, so that each is mounted before any that is inside it. */
static int add_volumes(const char *const *list, struct monitor_config *monitor, FILE *setup,
		       struct error *err)
{
	struct volume_use uses[LAYOUT_MAX_DISKS + 1];
	size_t count = 0;

	for (; list && list[count] && count < ARRAY_LEN(uses); count++)
		if (volume_parse(list[count], &uses[count], err) < 0)
			return -1;
	qsort(uses, count, sizeof(*uses), compare_paths);
	for (size_t i = 1; i < count; i++)
		if (compare_paths(&uses[i - 1], &uses[i]) == 0)
			return fail(err, "two volumes are to be mounted on %s", uses[i].path);
	for (size_t i = 0; i < count; i++)
		if (add_volume(&uses[i], monitor, setup, err) < 0)
			return -1;
	return 0;
}

static int add_others(const struct vmm_config *config, struct monitor_config *monitor, FILE *setup,
		      struct error *err)
{
	FOR_EACH_TEXT (disk, config->disks)
		if (add_disk(*disk, monitor, err) < 0)
			return -1;
	return add_volumes(config->volumes, monitor, setup, err);
}

static size_t count_items(const char *const *list)
{
	size_t count = 0;

	FOR_EACH_TEXT (item, list)
		count++;
	return count;
}

static size_t count_volumes_before(const char *const *list, const char *option)
{
	struct volume_use use, other;
	struct error ignored;
	size_t count = 0;

	FOR_EACH_TEXT (item, list)
		count += volume_parse(option, &use, &ignored) == 0 &&
			 volume_parse(*item, &other, &ignored) == 0 &&
			 compare_paths(&other, &use) < 0;
	return count;
}

const char *disks_option(const struct vmm_config *config, unsigned index)
{
	size_t first_disk = config->rootfs || config->image;
	size_t first_volume = first_disk + count_items(config->disks);

	if (index >= first_disk && index < first_volume)
		return config->disks[index - first_disk];
	FOR_EACH_TEXT (item, config->volumes)
		if (first_volume + count_volumes_before(config->volumes, *item) == index)
			return *item;
	return NULL;
}

void disks_hold(const struct record *record, struct monitor_config *held)
{
	AUTO_FCLOSE FILE *discarded = fopen("/dev/null", "we");
	struct error ignored;

	*held = (struct monitor_config){ 0 };
	FOR_EACH (fd, held->fds)
		*fd = -1;
	if (discarded)
		add_others(&record->config, held, discarded, &ignored);
}

int disks_open(const struct plan *plan, struct monitor_config *monitor, FILE *setup,
	       struct error *err)
{
	const struct record *record = plan->record;

	if (((record->config.rootfs || record->image_disk) &&
	     add_root(plan, monitor, setup, err) < 0) ||
	    add_others(&record->config, monitor, setup, err) < 0)
		return -1;
	for (unsigned i = 1; plan_is_warm(plan) && i < monitor->boot.disks; i++) {
		const char *option = disks_option(&record->config, i);

		if (content_check_disk(monitor->fds[MONITOR_FD_IMAGES + i], option, plan->saved,
				       err) < 0)
			return fail_within(err, "%s (/dev/vd%c) ", option, 'a' + i);
	}
	for (int i = MONITOR_FD_IMAGES; i < MONITOR_FD_MEMORY; i++)
		fd_mark_ready_if_in_memory(monitor->fds[i]);
	for (int i = MONITOR_FD_IMAGES; i < MONITOR_FD_FROZEN; i++)
		if (monitor->fds[i] >= 0)
			monitor->largest_file_bytes =
				MAX(monitor->largest_file_bytes,
				    (uint64_t)lseek(monitor->fds[i], 0, SEEK_END));
	return 0;
}

static uint64_t measure_file(int directory, const char *file)
{
	struct stat status = { 0 };

	fstatat(directory, file, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
	return (uint64_t)status.st_blocks * DEV_BSIZE;
}

uint64_t disks_measure(const struct record *record, int directory, int top)
{
	uint64_t bytes =
		top < 0 ? measure_file(directory, record_top(record)) : measure_file(top, "");
	struct error ignored;
	struct chain chain;

	chain_parse(record->frozen, &chain, &ignored);
	FOR_EACH_LINK (link, &chain)
		bytes += measure_file(directory, link->file);
	return bytes;
}

bool disks_is_kept(const struct monitor_config *monitor, unsigned index)
{
	return !monitor->disks[index].read_only && monitor->fds[MONITOR_FD_LAYERS + index] < 0;
}

bool disks_are_kept(const struct monitor_config *monitor)
{
	for (unsigned i = 0; i < monitor->boot.disks; i++)
		if (disks_is_kept(monitor, i))
			return true;
	return false;
}

bool disks_have_scratch(const struct monitor_config *monitor)
{
	FOR_EACH (disk, monitor->disks)
		if (disk->scratch)
			return true;
	return false;
}

void disks_release(struct monitor_config *monitor)
{
	for (unsigned i = 0; i < monitor->boot.disks; i++) {
		int *fds[] = { &monitor->fds[MONITOR_FD_IMAGES + i],
			       &monitor->fds[MONITOR_FD_LAYERS + i] };

		FOR_EACH (fd, fds) {
			if (**fd >= 0)
				flock(**fd, LOCK_UN);
			fd_close(*fd);
		}
	}
	monitor->boot.disks = 0;
}
