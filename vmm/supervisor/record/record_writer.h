/* Keeps a sandbox's stored record, and the files that it names, up to date. */
#pragma once

#include "chain.h"
#include "clock.h"
#include "directory.h"
#include "fingerprint.h"
#include "pollset.h"

struct record_writer {
	struct record *record;
	struct directory directory;

	/* The record's strings that change. It points to these, or to NULL for an empty one. */
	char cgroup[PATH_MAX], vsock_file[2 * PATH_MAX], reason[1024];
	char top[CHAIN_FILE_BYTES], frozen[CHAIN_TEXT_BYTES], memory[CHAIN_TEXT_BYTES];
	char moved_to[256], rootfs_digest[FINGERPRINT_BYTES];

	uint64_t retry_ns; /* When to write it again after a failure, or CLOCK_NEVER. */
	int expiry_timer;
	bool has_tick;
};

/* RECORD must outlast the writer. */
int record_writer_init(struct record_writer *writer, struct record *record, struct error *err);

/* For a record that has just been drafted. The arguments are as for directory_claim(). */
int record_writer_claim(struct record_writer *writer, bool with_layer, int source,
			struct error *err);

/* Loads the record of the sandbox NAME. Returns 1, or 0 if that has a supervisor already. */
int record_writer_adopt(struct record_writer *writer, const char *name, struct error *err);

/* REASON may hold anybody's words. */
void record_writer_set_reason(struct record_writer *writer, const char *reason);

/* ERR may be NULL. After a failure, record_writer_pump() says when to try again. */
int record_writer_save(struct record_writer *writer, struct error *err);

/* Whether the stored record is out of date, because the last save has failed. */
static inline bool record_writer_is_behind(const struct record_writer *writer)
{
	return writer->retry_ns != CLOCK_NEVER;
}

/* Removes the layers that a persistent record does not name, and an awake sandbox's checkpoint. */
void record_writer_sweep(struct record_writer *writer);

/* Has the loop woken when the record expires. Call it whenever that time changes. */
void record_writer_set_timer(const struct record_writer *writer);

void record_writer_watch(struct record_writer *writer, struct pollset *set);

/* Returns whether it is time to save the record again. */
bool record_writer_pump(struct record_writer *writer);
