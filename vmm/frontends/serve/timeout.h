/*
 * A sandbox's timeout, and the pause that stops it.
 *
 * One that is killed at its timeout has a TTL. One that is paused, or is to be, has none, and the
 * label `pause-at` instead: from then on the keeper sees to it that the sandbox does not run. The
 * time that a pause has saved is a label too, so a server that starts later can give it back.
 */
#pragma once

#include "box.h"

/* The body's `timeout`, which may not be 0, or else the usual one. */
int timeout_read(const struct call *call, uint64_t *timeout_ms, struct error *err);

/* Puts a timeout into a new sandbox's configuration and labels. The keeper must then be told. */
int timeout_plan(enum box_ending ending, uint64_t timeout_ms, struct vmm_config *config,
		 struct texts *labels, struct error *err);

/* The rest need the lock, and a box that has been read under it. */
int timeout_set(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err);
int timeout_pause(struct box *box, bool keeps_memory, struct error *err);

/*
 * Wakes or starts it if it is paused. It keeps the time that it had left, or gets LEAST_MS if that
 * is more. One that has no timeout gets none, and that of the operator's own is left alone.
 */
int timeout_resume(struct server *server, struct box *box, uint64_t least_ms, struct error *err);
