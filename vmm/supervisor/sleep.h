/*
 * A sleeping sandbox has a checkpoint in place of its guest. Its supervisor keeps its disks locked
 * and its ports open, and wakes it when a request, a caller or a task needs the guest.
 */
#pragma once

#include "sandbox.h"

/* The guest is paused, and its checkpoint is whole. Ends the guest. */
int sleep_begin(struct sandbox *sandbox, struct error *err);

/* The guest that sleep_begin() has ended has gone. */
void sleep_finish(struct sandbox *sandbox);

/* For a sandbox that a new supervisor finds asleep. */
void sleep_adopt(struct sandbox *sandbox);

/*
 * Restores the guest. GIVEN has a client's secrets and proxies, or is NULL.
 * Returns 1, or 0 if it must be called again in a later turn of the loop, or -1.
 */
int sleep_wake(struct sandbox *sandbox, const struct vmm_config *given, struct error *err);

/* The guest that was being woken has ended before it ran, so the sandbox sleeps on. */
void sleep_fail_to_wake(struct sandbox *sandbox);

/* Wakes the sandbox if a published port or a task needs it. If nobody waits, ends its session. */
void sleep_pump(struct sandbox *sandbox);

/* Brings its tasks into memory without waking it, while clients wait. Returns as sleep_wake(). */
int sleep_load_tasks(struct sandbox *sandbox, struct error *err);

/* Gives up the checkpoint. The sandbox is then stopped, as if its guest had been switched off. */
void sleep_discard(struct sandbox *sandbox, const char *why);
