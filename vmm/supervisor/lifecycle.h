/* Starts, stops and removes a sandbox, and acts on what becomes of its guest. */
#pragma once

#include "sandbox.h"

/* Takes over where the last supervisor left off. Returns 1, or 0 if that is still there. */
int lifecycle_adopt(struct sandbox *sandbox, const char *name, struct error *err);

/* A creation is complete, and from now on the sandbox is persistent. */
int lifecycle_commit(struct sandbox *sandbox, struct error *err);

/*
 * Boots a sandbox that has stopped. GIVEN has its client's secrets and proxies.
 * Returns 1, or 0 if it must be called again in a later turn of the loop, or -1.
 */
int lifecycle_start(struct sandbox *sandbox, const struct vmm_config *given, struct error *err);

/* Asks the guest to shut down, if there is one. WHY is what the tasks that this cuts short get. */
void lifecycle_stop(struct sandbox *sandbox, uint64_t grace_ms, const char *why);

/*
 * Ends the guest, and then has the sandbox erased. A guest that writes to other disks than its root
 * first gets to leave them clean. The state must allow TRIGGER_REMOVE, or be past it.
 */
void lifecycle_remove(struct sandbox *sandbox, struct outcome why);

/* The same, for a caller that has logged the cause. The state must allow TRIGGER_REMOVE. */
void lifecycle_begin_removal(struct sandbox *sandbox, struct outcome why);

/* Acts on what has become of the guest, and of a save. */
void lifecycle_pump(struct sandbox *sandbox);
