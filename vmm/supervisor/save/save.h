/*
 * A snapshot, a sleep or a migration while it is under way: the supervisor's end of
 * snapshot_protocol.h.
 *
 *   save.c      begins one, and ends it in success or failure
 *   steps.c     takes the steps that the helper asks for
 *   manifest.c  describes the sandbox for the helper
 *   freeze.c    turns the root's top layer into a frozen one
 */
#pragma once

#include "save_state.h"

struct save_spec {
	enum save_kind kind;
	const char *name; /* Of the snapshot or the destination. */

	/* For a snapshot, as in its request. */
	const char *draft;
	uint64_t flags;

	/* For a migration, as in its request. */
	const char *tap, *rootfs;
	int link;
};

/* What its caller must act on. A snapshot's end needs nothing, nor does a failure. */
enum save_event {
	SAVE_NO_EVENT,
	SAVE_CHECKPOINTED, /* The guest is paused, and is to be put to sleep. */
	SAVE_MIGRATED,	   /* The guest runs on another host, so this copy is to be removed. */
};

void save_init(struct save *save);

/* The save replies to the clients that are in WAIT_SAVED, unless it ends with an event. */
int save_begin(struct save *save, const struct save_source *source, const struct save_spec *spec,
	       struct error *err);

void save_watch(struct save *save, struct pollset *set);
enum save_event save_pump(struct save *save);

/* For a caller that could not act on SAVE_CHECKPOINTED. */
void save_fail(struct save *save, struct error *err);

/* Gives up any that is under way. The guest goes on, unless it may be running on another host. */
void save_cancel(struct save *save, const char *why);

static inline bool save_is_under_way(const struct save *save)
{
	return save->helper.socket >= 0;
}

/* Whether the guest is about to go, so that what it began now would be lost. */
static inline bool save_takes_guest(const struct save *save)
{
	return save_is_under_way(save) &&
	       (save->kind == SAVE_SLEEP ||
		(save->kind == SAVE_MIGRATION && save->phase != SAVE_COPYING));
}
