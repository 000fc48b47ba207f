/* The file of a sandbox's log, and the chain that its records form. */
#pragma once

#include "record.h"
#include "seal.h"

struct logbook {
	int fd; /* -1 until it is open */
	uint64_t size, reserved_bytes;
	struct seal_head head;
	const struct key *key;
	bool has_named_key;
};

/* Goes on from the last whole line. */
int logbook_open(struct logbook *book, const struct record *record, struct error *err);

/* LINE is as for seal_append(). Returns its size once all of it is written, or -1 with errno. */
ssize_t logbook_append(struct logbook *book, char *line, size_t size);

/*
 * Keeps room on the disk, so that a moment in which that is full does not end the sandbox. Fails,
 * with errno, while there is still enough left to say how the sandbox has ended.
 */
int logbook_reserve(struct logbook *book);

/* Gives that room back. */
void logbook_release(struct logbook *book);

/* Makes what has been written safe from a crash of the host. It does nothing unless it is open. */
int logbook_sync(const struct logbook *book, struct error *err);

/* The sandbox is going to be removed. Its followers wait for this lock, which lasts until then. */
void logbook_promise_end(const struct logbook *book);

void logbook_close(struct logbook *book);
