#include "audit_log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"

#define RESERVE_BYTES (128 * KIB)
#define FINAL_RECORDS_BYTES (32 * KIB)

/* A crash may have left the last line unfinished. */
static off_t find_last_whole_line(int fd)
{
	char block[4 * KIB];

	for (off_t end = lseek(fd, 0, SEEK_END), start; end; end = start) {
		start = MAX(end - (off_t)sizeof(block), 0);
		if (end < 0 || fd_read_at(fd, block, (size_t)(end - start), (uint64_t)start) < 0)
			return -1;
		const char *newline = memrchr(block, '\n', (size_t)(end - start));
		if (newline)
			return start + (newline - block) + 1;
	}
	return 0;
}

/*
 * If the last line has no seal, the log has been altered, and verification will say so. The chain
 * then starts anew, so that the sandbox can still be used and removed.
 */
static int find_head(int fd, uint64_t size, struct seal_head *head)
{
	char end[SEAL_MAX_BYTES];
	ssize_t count = fd_read_at(fd, end, sizeof(end), size - MIN(size, sizeof(end)));
	struct seal seal;
	bool has_seal = count > 0 && seal_parse(end, (size_t)count - 1, &seal);

	*head = has_seal ? seal.head : (struct seal_head){ 0 };
	return count < 0 ? -1 : 0;
}

int audit_log_open(struct audit_log *log, const struct record *record, struct error *err)
{
	const char *name = record->config.name;

	log->key = log->key ?: key_load(true, err);
	AUTO_CLOSE int fd =
		log->key ? record_open_log(record, O_RDWR | O_CREAT | O_APPEND, err) : -1;
	if (fd < 0)
		return -1;
	off_t size = find_last_whole_line(fd);
	if (size < 0 || ftruncate(fd, size) < 0 || find_head(fd, (uint64_t)size, &log->head) < 0)
		return fail_errno(err, "cannot open the log of %s in " HOME_IN_WORDS, name);
	log->size = log->reserved_bytes = (uint64_t)size;
	log->fd = fd_take(&fd);
	return 0;
}

ssize_t audit_log_append(struct audit_log *log, char *line, size_t size)
{
	struct seal_head head = log->head;
	struct seal_batch batch = log->batch;

	errno = EMSGSIZE;
	if (size > SEAL_MAX_LINE_BYTES - SEAL_MAX_BYTES)
		return -1;
	size = seal_append(&head, &batch, log->key, line, size);
	if (fd_write_all(log->fd, line, size) < 0) {
		int cause = errno;

		if (ftruncate(log->fd, (off_t)log->size) < 0)
			fd_close(&log->fd);
		log->reserved_bytes = log->size;
		errno = cause;
		return -1;
	}
	log->head = head;
	log->batch = batch;
	log->size += size;
	return (ssize_t)size;
}

int audit_log_reserve(struct audit_log *log)
{
	if (log->size + RESERVE_BYTES / 2 <= log->reserved_bytes)
		return 0;
	if (fallocate(log->fd, FALLOC_FL_KEEP_SIZE, (off_t)log->size, RESERVE_BYTES) == 0)
		log->reserved_bytes = log->size + RESERVE_BYTES;
	else if ((errno == ENOSPC || errno == EDQUOT) &&
		 log->size + FINAL_RECORDS_BYTES > log->reserved_bytes)
		return -1;
	return 0;
}

void audit_log_release(struct audit_log *log)
{
	if (log->fd >= 0 && log->reserved_bytes > log->size)
		(void)!ftruncate(log->fd, (off_t)log->size);
	log->reserved_bytes = log->size;
}

int audit_log_sync(const struct audit_log *log, struct error *err)
{
	if (log->fd < 0)
		return 0;
	AUTO_CLOSE int logs = home_open(HOME_LOGS, err);
	if (logs < 0)
		return -1;
	return fdatasync(log->fd) < 0 || fsync(logs) < 0
		       ? fail_errno(err, "cannot sync the log in " HOME_IN_WORDS)
		       : 0;
}

void audit_log_promise_end(const struct audit_log *log)
{
	fcntl(log->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

void audit_log_close(struct audit_log *log)
{
	audit_log_release(log);
	fd_close(&log->fd);
}
