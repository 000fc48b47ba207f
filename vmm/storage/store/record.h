/*
 * The stored state of a sandbox, in a directory that has its name:
 *
 *   lock        held by its supervisor, which alone changes the rest
 *   record      a struct record, as fields.h writes it
 *   socket      where the supervisor listens
 *   root.layer  what a persistent sandbox has written to its root, unless `top` names another
 *   *.layer     the layers of chain.h
 *   checkpoint  while it sleeps
 *
 * The kernel drops the lock when its holder dies, so a record that says "running" is believed only
 * while the lock is held. No process id is ever trusted.
 */
#pragma once

#include "config.h"
#include "home.h"

#define RECORD_FORMAT 1
#define RECORD_SOCKET "socket"
#define RECORD_LAYER "root.layer"
#define RECORD_LOST "its supervisor was killed, or the host went down"

struct record {
	uint64_t format;
	const char *id;
	uint64_t is_persistent; /* 0 until its creation is complete */
	uint64_t is_spare;	/* It waits in a pool, and is nobody's yet. */
	uint64_t state;		/* an enum vmm_state */
	const char *reason;
	uint64_t created_at_ms, started_at_ms, expires_at_ms;
	uint64_t supervisor_pid, monitor_pid;
	uint64_t next_task; /* higher than the id of every task so far */
	/* These two are outside the directory, and are removed with the sandbox. */
	const char *cgroup, *vsock_file;
	const char *image_digest, *image_disk; /* what config.image was when the sandbox was made */
	const char *rootfs_digest;	       /* the digest of config.rootfs, once it is known */
	const char *top, *frozen;	       /* the root's top layer, and the chain below it */
	const char *origin;		       /* the chain that a clone's root started from */
	const char *memory;	/* the chain of the guest's memory at its last save or restore */
	const char *machine_id; /* set only for a clone */
	/* A migration got so far that the guest may now run at this destination. */
	const char *moved_to;
	/* A write to a volume or a --disk that failed since the last start. */
	const char *lost_write;
	struct vmm_config config;
	struct vmm_command command; /* the defaults for its commands */

	/* The rest is not stored. */
	bool has_supervisor;
	bool damaged; /* it is unreadable, so only the name, the state and the reason are set */
	char *text;   /* the strings point into this */
};

#define AUTO_FREE_RECORD __attribute__((cleanup(record_free)))

extern const struct field record_fields[];

/* Opens the directory of the sandbox NAME. A missing sandbox is VMM_ERROR_NOT_FOUND. */
int record_open_directory(int sandboxes, const char *name, struct error *err);

/* Returns the descriptor that holds the lock, or -1 with EAGAIN in errno if another has it. */
int record_lock(int directory);

/* RECORD must be zeroed, and will point into TEXT. record_free() must follow. */
int record_parse(struct record *record, const char *text, size_t size, struct error *err);

/* This cannot fail: an unreadable record is marked as damaged. NAME must outlast RECORD. */
void record_load(int directory, const char *name, struct record *record);

/* Loads a record without holding its lock, and corrects the state if the supervisor has died. */
int record_examine(int sandboxes, const char *name, struct record *record, struct error *err);

/* Replaces the record atomically. That of a persistent sandbox is also synced. */
int record_save(int directory, const struct record *record, struct error *err);

/* Makes a deep copy. */
int record_copy(struct record *copy, const struct record *record, struct error *err);

void record_free(struct record *record);

static inline bool record_is_active(const struct record *record)
{
	return record->state <= VMM_STATE_STOPPING;
}

static inline const char *record_top(const struct record *record)
{
	return record->top ?: RECORD_LAYER;
}

/* FLAGS are as for open(). */
int record_open_log(const struct record *record, int flags, struct error *err);
void record_name_log(const struct record *record, char file[NAME_MAX]);

bool record_has_expired(const struct record *record);

/*
 * Whether an examined sandbox is due for removal: it has expired, or it is a run or an unfinished
 * creation whose supervisor has died.
 */
static inline bool record_is_garbage(const struct record *record)
{
	return record_has_expired(record) || (!record->is_persistent && !record->has_supervisor);
}

/* Sets the error for a name that is taken. Returns -1. */
int record_refuse_duplicate(const char *name, struct error *err);

/* Sets the error for a sandbox that another of the same name has replaced. Returns -1. */
int record_refuse_replaced(const char *name, struct error *err);
