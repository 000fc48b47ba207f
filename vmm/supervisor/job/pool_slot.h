/*
 * A spare's place in its pool (pool.h), and the process that fills that place again.
 *
 * A supervisor confines itself, and its children inherit that. So a spare cannot start the next
 * one. Its parent process stays for that: it waits for the claim, starts a new supervisor, and
 * exits. If the spare dies instead, so does the parent, and the next claim finds the slot free.
 */
#pragma once

#include "pollset.h"
#include "pool.h"
#include "supervisor_protocol.h"

struct pool_slot {
	struct pool pool;
	uint64_t number;
	char context[POOL_CONTEXT_BYTES];
	int directory, lock, removal; /* These are -1 once it has left the slot. */
	int parent;		      /* A byte on this asks for the next spare. */
	bool may_be_removed;
};

/* Takes the request's descriptors and forks. Only the child returns. */
int pool_slot_enter(struct pool_slot *slot, struct spare_request *request, struct error *err);

/* From now on, claims reach the socket of the sandbox NAME. */
int pool_slot_offer(const struct pool_slot *slot, const char *name, struct error *err);

void pool_slot_watch(struct pool_slot *slot, struct pollset *set);

/* Returns false once the pool has been removed. */
bool pool_slot_pump(struct pool_slot *slot);

/* Gives the slot to the next spare. */
void pool_slot_leave(struct pool_slot *slot);
