#include "checkpoint.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "free_space.h"

#define DRAFT CHECKPOINT_FILE ".new"
#define MAX_BYTES (UINT64_C(1) << 44) /* of memory or a disk; no sum of these overflows */

static const struct field fields[] = {
	FIELD(checkpoint, layout),
	FIELD(checkpoint, created_at_ms),
	FIELD(checkpoint, disk_only),
	FIELD(checkpoint, cpus),
	FIELD(checkpoint, memory_bytes),
	FIELD(checkpoint, disk_bytes),
	FIELD(checkpoint, mac),
	FIELD(checkpoint, unflushed),
	FIELD(checkpoint, log_head),
	FIELD(checkpoint, authority),
	FIELD(checkpoint, stamps),
	FIELD(checkpoint, digests),
	FIELD(checkpoint, volumes),
	FIELD(checkpoint, disks),
	{ 0 },
};

int checkpoint_format_manifest(const struct checkpoint *checkpoint, char **text, size_t *size,
			       struct error *err)
{
	return fields_write(fields, checkpoint, text, size, err) < 0
		       ? -1
		       : fields_write(record_fields, &checkpoint->record, text, size, err);
}

int checkpoint_write_manifest(const struct checkpoint *checkpoint, struct chunks *chunks,
			      struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	if (checkpoint_format_manifest(checkpoint, &text, &size, err) < 0)
		return fail_within(err, "cannot be written: ");
	return chunks_write(chunks, CHUNK_MANIFEST, 0, text, size, err);
}

int checkpoint_write_state(const struct checkpoint *checkpoint, struct chunks *chunks,
			   struct error *err)
{
	const struct iovec *machine = &checkpoint->machine, *saved_tasks = &checkpoint->saved_tasks;

	if (checkpoint->disk_only)
		return 0;
	return chunks_write(chunks, CHUNK_MACHINE, 0, machine->iov_base, machine->iov_len, err) < 0
		       ? -1
		       : chunks_write(chunks, CHUNK_TASKS, 0, saved_tasks->iov_base,
				      saved_tasks->iov_len, err);
}

static int take(struct chunks *chunks, enum chunk_kind kind, struct iovec *bytes, struct error *err)
{
	if (chunks_read(chunks, err) < 0)
		return -1;
	if (chunks->last.kind != kind)
		return fail(err, "is malformed: it lacks its chunk of kind %d", kind);
	*bytes = (struct iovec){ chunks->data, chunks->last.size };
	chunks->data = NULL;
	return 0;
}

int checkpoint_read_manifest(struct checkpoint *checkpoint, struct chunks *chunks,
			     struct error *err)
{
	struct iovec manifest;

	return take(chunks, CHUNK_MANIFEST, &manifest, err) < 0
		       ? -1
		       : checkpoint_parse_manifest(checkpoint, manifest, err);
}

int checkpoint_parse_manifest(struct checkpoint *checkpoint, struct iovec manifest,
			      struct error *err)
{
	const struct vmm_config *config = &checkpoint->record.config;
	const char *text = checkpoint->text = manifest.iov_base;
	ssize_t taken = fields_read(fields, checkpoint, text, manifest.iov_len, err);
	if (taken < 0 || record_parse(&checkpoint->record, text + taken,
				      manifest.iov_len - (size_t)taken, err) < 0)
		return fail_within(err, "has a manifest that cannot be read: ");
	if (!config->name || !config->rootfs == !checkpoint->record.image_disk ||
	    !config->image != !checkpoint->record.image_disk || !checkpoint->cpus ||
	    !checkpoint->memory_bytes || checkpoint->memory_bytes % MIB ||
	    checkpoint->memory_bytes > MAX_BYTES || checkpoint->disk_bytes > MAX_BYTES)
		return fail(err, "has a manifest that is malformed");
	return 0;
}

int checkpoint_read_state(struct checkpoint *checkpoint, struct chunks *chunks, struct error *err)
{
	if (checkpoint->disk_only)
		return 0;
	return take(chunks, CHUNK_MACHINE, &checkpoint->machine, err) < 0
		       ? -1
		       : take(chunks, CHUNK_TASKS, &checkpoint->saved_tasks, err);
}

static int write_draft(int directory, const struct checkpoint *checkpoint, bool is_durable,
		       struct error *err)
{
	AUTO_CLOSE int fd = openat(directory, DRAFT,
				   O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct chunks chunks = { .fd = fd };

	if (fd >= 0 && (checkpoint_write_manifest(checkpoint, &chunks, err) < 0 ||
			checkpoint_write_state(checkpoint, &chunks, err) < 0))
		return -1;
	if (fd < 0 || (is_durable && fsync(fd) < 0) ||
	    renameat(directory, DRAFT, directory, CHECKPOINT_FILE) < 0 ||
	    (is_durable && fsync(directory) < 0))
		return fail_errno(err, "cannot be written");
	return 0;
}

int checkpoint_save(int directory, const struct checkpoint *checkpoint, bool is_durable,
		    struct error *err)
{
	size_t state_bytes = checkpoint->machine.iov_len + checkpoint->saved_tasks.iov_len;

	/*
	 * A checkpoint with no state is small, and a diff or a run's evidence needs it on a full
	 * disk.
	 */
	if (state_bytes && free_space_check(directory, state_bytes, err) < 0)
		return -1;
	if (write_draft(directory, checkpoint, is_durable, err) == 0)
		return 0;
	unlinkat(directory, DRAFT, 0);
	return fail_within(err, "a checkpoint in " HOME_IN_WORDS " ");
}

int checkpoint_load(int directory, struct checkpoint *checkpoint, bool is_whole, struct error *err)
{
	AUTO_CLOSE int fd = openat(directory, CHECKPOINT_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FREE_CHUNKS struct chunks chunks = { .fd = fd };

	*checkpoint = (struct checkpoint){ 0 };
	if (fd < 0)
		return fail_errno(err, "cannot be read");
	if (checkpoint_read_manifest(checkpoint, &chunks, err) < 0)
		return -1;
	return is_whole ? checkpoint_read_state(checkpoint, &chunks, err) : 0;
}

bool checkpoint_is_unflushed(int directory)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	struct error ignored;

	return checkpoint_load(directory, &saved, false, &ignored) < 0 || saved.unflushed;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	record_free(&checkpoint->record);
	fields_free(fields, checkpoint);
	free(checkpoint->machine.iov_base);
	free(checkpoint->saved_tasks.iov_base);
	free(checkpoint->text);
	*checkpoint = (struct checkpoint){ 0 };
}

/* A block device has no time of its own. */
void checkpoint_stamp(int fd, char stamp[CHECKPOINT_STAMP_BYTES])
{
	struct stat status = { 0 };

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		status.st_mtim = (struct timespec){ 0 };
	snprintf(stamp, CHECKPOINT_STAMP_BYTES, "%ld:%ld.%09ld", lseek(fd, 0, SEEK_END),
		 status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool checkpoint_has_stamp_of(const struct checkpoint *checkpoint, int fd)
{
	char stamp[CHECKPOINT_STAMP_BYTES];

	checkpoint_stamp(fd, stamp);
	FOR_EACH_TEXT (known, checkpoint->stamps)
		if (strcmp(*known, stamp) == 0)
			return true;
	return false;
}
