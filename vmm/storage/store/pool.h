/*
 * A pool keeps sandboxes that have started and are not yet anybody's. Each of these spares is an
 * ordinary directory among the sandboxes. The pool's own directory has:
 *
 *   options   a struct pool, as fields.h writes it. Without it, the pool is being removed
 *   lock      byte N is locked by the spare that has slot N, until it is claimed or has gone
 *   N         a link to the socket of that spare, once it is ready
 *   removal   a FIFO, whose closing by a writer tells the spares to look whether the pool is there
 */
#pragma once

#include "config.h"
#include "home.h"

#define POOL_FORMAT 1
#define POOL_MAX_CAPACITY 256
#define POOL_SLOT_NAME_BYTES 24
#define POOL_CONTEXT_BYTES 96

struct pool {
	uint64_t format, capacity, created_at_ms;
	struct vmm_config config;
	struct vmm_command command; /* the defaults for commands */
	char *text;		    /* The strings point into this. */
};

#define AUTO_FREE_POOL __attribute__((cleanup(pool_free)))

/* Each returns the pool's directory. A missing pool is VMM_ERROR_NOT_FOUND. */
int pool_create(const char *name, const struct pool *pool, struct error *err);
int pool_open(const char *name, struct error *err);

/* POOL must be zero, and pool_free() must follow. */
int pool_load(int directory, const char *name, struct pool *pool, struct error *err);
void pool_free(struct pool *pool);

/* Ends the spares, waits for them to go, and removes the directory. */
int pool_remove(const char *name, struct error *err);

/* Returns the descriptor that holds the slot, or -1 if another does. */
int pool_lock_slot(int directory, uint64_t slot);

/* Returns a descriptor for pool_slot_is_taken(). */
int pool_open_lock(int directory);
bool pool_slot_is_taken(int lock, uint64_t slot);

void pool_name_slot(uint64_t slot, char name[POOL_SLOT_NAME_BYTES]);

/*
 * Returns a descriptor that is readable once the pool may have been removed. Then close it, and
 * call this again. It fails if the pool has been removed.
 */
int pool_watch(int directory);

/*
 * Describes the user and the namespaces of this process. They decide what a path or an address
 * means, so a spare serves only callers for whom they are the same.
 */
void pool_describe_context(char context[POOL_CONTEXT_BYTES]);
