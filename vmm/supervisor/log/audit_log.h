/* The file of a sandbox's audit log. Each record is signed, and includes the hash of the last. */
#pragma once

#include "record.h"
#include "seal.h"

struct audit_log {
	int fd; /* It is -1 until the log is open. */
	uint64_t size, reserved_bytes;
	struct seal_head head;
	struct seal_batch batch;
	const struct key *key;
};

/* Opens or creates the log, and continues its chain from the last whole line. */
int audit_log_open(struct audit_log *log, const struct record *record, struct error *err);

/* LINE is as for seal_append(). Returns its size once all of it is written, or -1 with errno. */
ssize_t audit_log_append(struct audit_log *log, char *line, size_t size);

/*
 * Reserves disk space ahead of the log's end, so that a disk that is briefly full does not end the
 * sandbox. It fails, with errno, while enough is still left to record how the sandbox has ended.
 */
int audit_log_reserve(struct audit_log *log);

/* Frees the reserved space. */
void audit_log_release(struct audit_log *log);

/* Makes what has been written safe from a crash of the host. It does nothing unless it is open. */
int audit_log_sync(const struct audit_log *log, struct error *err);

/* Locks the log until it is closed. Those who follow it wait on that lock for the final records. */
void audit_log_promise_end(const struct audit_log *log);

void audit_log_close(struct audit_log *log);
