/*
 * What is kept of a sandbox, in a directory that has its name:
 *
 *   lock        held by its supervisor, which alone changes the rest
 *   record      a struct record, as fields.h writes it
 *   socket      where the supervisor listens
 *   root.layer  what a lasting sandbox has written to its root, unless `top` names another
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
	uint64_t state;		/* an enum vmm_state */
	const char *reason;
	uint64_t created_at_ms, started_at_ms, expires_at_ms;
	uint64_t supervisor_pid, monitor_pid;
	uint64_t next_task; /* no task has had this id, or a higher one */
	/* Outside the directory, and to be removed with it. */
	const char *cgroup, *vsock_file;
	const char *image_digest, *image_disk; /* what config.image meant when it was made */
	const char *rootfs_digest;	       /* what config.rootfs holds, once that is known */
	const char *top, *frozen;	       /* the root's layer, and the chain below it */
	const char *origin;		       /* the chain that a clone's root began as */
	const char *memory; /* the chain that the guest's memory was when last saved or restored */
	const char *machine_id; /* only of a clone */
	const char *moved_to;	/* a migration has begun to end, so it may run there */
	const char *lost_write; /* to a volume or a --disk, since it was last started */
	struct vmm_config config;
	struct vmm_command command; /* the defaults */

	/* Not stored. */
	bool tended;  /* it has a supervisor */
	bool damaged; /* only the name, the state and the reason are known */
	char *text;   /* that the strings point into */
};

extern const struct field record_fields[];

/* Opens the directory of the sandbox NAME. Its absence is VMM_ERROR_NOT_FOUND. */
int record_open_directory(int sandboxes, const char *name, struct error *err);

/* Returns the descriptor that holds the lock, or -1 with EAGAIN in errno if another has it. */
int record_lock(int directory);

/* RECORD is zero, and will point into TEXT. record_free() must follow. */
int record_parse(struct record *record, const char *text, size_t size, struct error *err);

/* A record that cannot be read is no error, but damaged. NAME must outlast it. */
void record_load(int directory, const char *name, struct record *record);

/* For those who do not hold the lock: the record, with the state that is true now. */
int record_examine(int sandboxes, const char *name, struct record *record, struct error *err);

/* All or nothing and, if the sandbox is lasting, safe from a crash of the host. */
int record_save(int directory, const struct record *record, struct error *err);

/* COPY gets strings of its own. */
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

/* For an examined record: it has expired, or its run or its creation has lost its supervisor. */
static inline bool record_is_garbage(const struct record *record)
{
	return record_has_expired(record) || (!record->is_persistent && !record->tended);
}

/* The error for a name that is taken. Returns -1. */
int record_refuse_twin(const char *name, struct error *err);

/* The error for one who means an earlier sandbox of this name. Returns -1. */
int record_refuse_stranger(const char *name, struct error *err);
