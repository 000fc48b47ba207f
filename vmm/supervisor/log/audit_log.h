/* The file of a sandbox's log, and the chain that its records form. */
#pragma once

#include "record.h"
#include "seal.h"

struct audit_log {
	int fd; /* -1 until it is open */
	uint64_t size, reserved_bytes;
	struct seal_head head;
	const struct key *key;
	bool has_named_key;
};

/* Goes on from the last whole line. */
int audit_log_open(struct audit_log *log, const struct record *record, struct error *err);

/* LINE is as for seal_append(). Returns its size once all of it is written, or -1 with errno. */
ssize_t audit_log_append(struct audit_log *log, char *line, size_t size);

/*
 * Keeps room on the disk, so that a moment in which that is full does not end the sandbox. Fails,
 * with errno, while there is still enough left to say how the sandbox has ended.
 */
int audit_log_reserve(struct audit_log *log);

/* Gives that room back. */
void audit_log_release(struct audit_log *log);

/* Makes what has been written safe from a crash of the host. It does nothing unless it is open. */
int audit_log_sync(const struct audit_log *log, struct error *err);

/* The sandbox is going to be removed. Its followers wait for this lock, which lasts until then. */
void audit_log_promise_end(const struct audit_log *log);

void audit_log_close(struct audit_log *log);
