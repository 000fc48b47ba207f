#include "record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"

#define LOCK "lock"
#define RECORD "record"
#define DRAFT "record.new"
#define MAX_RECORD_BYTES (4 * MIB)
#define FILE_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

const struct field record_fields[] = {
	FIELD(record, format),
	FIELD(record, id),
	FIELD_AS(record, is_persistent, "lasting"),
	FIELD(record, is_spare),
	FIELD(record, state),
	FIELD(record, reason),
	FIELD(record, created_at_ms),
	FIELD(record, started_at_ms),
	FIELD(record, expires_at_ms),
	FIELD(record, supervisor_pid),
	FIELD(record, monitor_pid),
	FIELD(record, next_task),
	FIELD(record, cgroup),
	FIELD(record, vsock_file),
	FIELD(record, image_digest),
	FIELD(record, image_disk),
	FIELD(record, top),
	FIELD(record, frozen),
	FIELD(record, memory),
	FIELD(record, machine_id),
	FIELD(record, moved_to),
	FIELD(record, origin),
	FIELD(record, rootfs_digest),
	FIELD(record, lost_write),
	STORED_CONFIG_FIELDS(record),
	STORED_COMMAND_FIELDS(record),
	{ 0 },
};

int record_open_directory(int sandboxes, const char *name, struct error *err)
{
	return home_open_named(sandboxes, "sandbox", name, "`vmm ls`", err);
}

/* Unlike flock(), this kind of lock can be tested without being taken. */
int record_lock(int directory)
{
	AUTO_CLOSE int fd = openat(directory, LOCK, O_RDWR | O_CREAT | FILE_FLAGS, 0600);

	if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
		return -1;
	return fd_take(&fd);
}

static bool is_locked(int directory)
{
	AUTO_CLOSE int fd = openat(directory, LOCK, O_RDONLY | FILE_FLAGS);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int record_parse(struct record *record, const char *text, size_t size, struct error *err)
{
	if (fields_read_stored(record_fields, record, text, size, RECORD_FORMAT, err) < 0)
		return -1;
	if (record->state > VMM_STATE_SLEEPING || !record->id ||
	    strlen(record->id) != HOME_ID_LENGTH || strchr(record->id, '/') ||
	    strchr(record_top(record), '/'))
		return fail(err, "it is malformed");
	return 0;
}

static int read_record(int directory, struct record *record, struct error *err)
{
	AUTO_CLOSE int fd = openat(directory, RECORD, O_RDONLY | FILE_FLAGS);
	size_t size;

	record->text = fd < 0 ? NULL : fd_read_all(fd, MAX_RECORD_BYTES, &size);
	return record->text ? record_parse(record, record->text, size, err)
			    : fail(err, "%s", strerrordesc_np(errno));
}

void record_load(int directory, const char *name, struct record *record)
{
	struct error err;

	*record = (struct record){ 0 };
	if (read_record(directory, record, &err) < 0) {
		/*
		 * A crash may empty a record that was not synced, and that sandbox is garbage. Any
		 * other damaged sandbox is kept for the user to look at.
		 */
		bool is_empty = record->text && !record->text[0];

		record_free(record);
		error_prefix(&err, "its record cannot be read: ");
		*record = (struct record){
			.is_persistent =
				!is_empty || faccessat(directory, RECORD_LAYER, F_OK, 0) == 0,
			.state = VMM_STATE_DEAD,
			.damaged = true,
			.text = strdup(err.text),
		};
		record->reason = record->text;
	}
	record->config.name = name;
	record->config.size = sizeof(record->config);
	record->command.size = sizeof(record->command);
}

int record_examine(int sandboxes, const char *name, struct record *record, struct error *err)
{
	AUTO_CLOSE int directory = record_open_directory(sandboxes, name, err);

	*record = (struct record){ 0 };
	if (directory < 0)
		return -1;
	/*
	 * A supervisor may start or exit while we read, so it counts as missing only if the lock is
	 * free both before and after.
	 */
	bool has_supervisor = is_locked(directory);
	record_load(directory, name, record);
	if (record->damaged && faccessat(sandboxes, name, F_OK, 0) < 0) {
		record_free(record);
		return fail_as(err, VMM_ERROR_NOT_FOUND, "the sandbox %s has been removed", name);
	}
	record->has_supervisor =
		has_supervisor || (record_is_active(record) && is_locked(directory));
	if (record->has_supervisor)
		return 0;
	record->supervisor_pid = record->monitor_pid = 0;
	if (record_is_active(record)) {
		record->state = VMM_STATE_DEAD;
		record->reason = RECORD_LOST;
	}
	return 0;
}

static int write_draft(int directory, const char *text, size_t size, bool durable)
{
	AUTO_CLOSE int fd =
		openat(directory, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | FILE_FLAGS, 0600);

	return fd < 0 || fd_write_all(fd, text, size) < 0 || (durable && fsync(fd) < 0) ? -1 : 0;
}

int record_save(int directory, const struct record *record, struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	if (fields_write(record_fields, record, &text, &size, err) < 0)
		return -1;
	if (size > MAX_RECORD_BYTES)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the sandbox's options are too long; the limit is %luM together",
			       MAX_RECORD_BYTES / MIB);
	if (write_draft(directory, text, size, record->is_persistent) == 0 &&
	    renameat(directory, DRAFT, directory, RECORD) == 0 &&
	    (!record->is_persistent || fsync(directory) == 0))
		return 0;
	int cause = errno;
	unlinkat(directory, DRAFT, 0);
	errno = cause;
	return fail_errno(err, "cannot write the record of %s in " HOME_IN_WORDS,
			  record->config.name);
}

int record_copy(struct record *copy, const struct record *record, struct error *err)
{
	size_t size;

	*copy = (struct record){ 0 };
	if (fields_write(record_fields, record, &copy->text, &size, err) == 0 &&
	    fields_read(record_fields, copy, copy->text, size, err) >= 0)
		return 0;
	record_free(copy);
	return -1;
}

void record_free(struct record *record)
{
	fields_free(record_fields, record);
	free(record->text);
	*record = (struct record){ 0 };
}

void record_name_log(const struct record *record, char file[NAME_MAX])
{
	snprintf(file, NAME_MAX, "%s.%s" HOME_LOG_SUFFIX, record->config.name, record->id);
}

int record_open_log(const struct record *record, int flags, struct error *err)
{
	AUTO_CLOSE int logs = home_open(HOME_LOGS, err);
	char file[NAME_MAX];

	if (logs < 0)
		return -1;
	record_name_log(record, file);
	int fd = openat(logs, file, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 ? fail_errno(err, "cannot open the log of %s in " HOME_IN_WORDS,
				   record->config.name)
		      : fd;
}

bool record_has_expired(const struct record *record)
{
	return record->expires_at_ms && clock_wall_ms() >= record->expires_at_ms;
}

int record_refuse_duplicate(const char *name, struct error *err)
{
	return fail_as(err, VMM_ERROR_EXISTS,
		       "the sandbox %s exists already; choose another name, or: `vmm rm %s`", name,
		       name);
}

int record_refuse_replaced(const char *name, struct error *err)
{
	return fail_as(err, VMM_ERROR_NOT_FOUND,
		       "the sandbox %s has been removed, and another has its name", name);
}
