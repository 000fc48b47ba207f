/* How vmm_run() and vmm_create() take a sandbox from a pool. */
#pragma once

#include "pool.h"
#include "rpc.h"

struct pool_use {
	const char *name;
	int directory; /* It is -1 if no pool has been asked for. */
	struct pool pool;
	size_t count;
	const char **items[16]; /* These are the lists that have been joined. */
};

#define AUTO_END_POOL_USE __attribute__((cleanup(pool_use_end)))

/*
 * If CONFIG names a pool, adds that pool's options to it and to COMMAND. They then ask for the same
 * sandbox of a spare as of a new supervisor. PURPOSE is FOR_RUN or FOR_CREATE.
 */
int pool_use_begin(struct pool_use *use, struct vmm_config *config, struct vmm_command *command,
		   enum option_use purpose, struct error *err);

/*
 * Offers the request to each spare in turn. Returns 1 if one has taken it, and RPC has its
 * REPLY_ACCEPTED. Returns 0 if the sandbox needs an ordinary start.
 */
int pool_use_claim(const struct pool_use *use, struct claim_request request, struct rpc *rpc,
		   struct error *err);

/* Starts the spare of a slot, unless it has one. */
int pool_start_spare(const char *name, int directory, uint64_t slot, struct rpc *rpc,
		     struct error *err);

/* Starts a spare in each slot that has lost its own, and does not wait for them. */
void pool_use_refill(const struct pool_use *use);

void pool_use_end(struct pool_use *use);
