/*
 * A sandbox's timeout, and the pause that stops its clock.
 *
 * A sandbox that is to be killed at its timeout has a TTL. One that is paused, or is to be paused,
 * has the label `pause-at` instead, and from that time auto_pause.c keeps it from running. The time
 * that was left at a pause is a label too, so a server that starts later can restore it.
 */
#pragma once

#include "sandbox.h"

/* Reads the body's `timeout`, or takes the default. 0 is an error. */
int timeout_read(const struct call *call, uint64_t *timeout_ms, struct error *err);

/*
 * Puts a timeout into a new sandbox's configuration and labels. Signal auto_pause_event afterwards.
 */
int timeout_plan(enum timeout_action on_timeout, uint64_t timeout_ms, struct vmm_config *config,
		 struct texts *labels, struct error *err);

/* For the rest, hold the sandbox's lock, and read the sandbox after taking it. */
int timeout_set(struct server *server, struct sandbox *sandbox, uint64_t timeout_ms,
		struct error *err);
int timeout_pause(struct sandbox *sandbox, bool keeps_memory, struct error *err);

/*
 * Wakes or starts a paused sandbox. It keeps the time that it had left, or gets LEAST_MS if that is
 * more. A sandbox with no timeout gets none, and the timeout of an operator's sandbox is not
 * changed.
 */
int timeout_resume(struct server *server, struct sandbox *sandbox, uint64_t least_ms,
		   struct error *err);
