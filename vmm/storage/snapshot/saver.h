/* The helper's end of snapshot_protocol.h, and of the copies that come from the monitor. */
#pragma once

#include "bases.h"
#include "snapshot_protocol.h"

struct saver {
	struct checkpoint checkpoint;
	struct bases bases;
	struct backing disk, memory;
	struct chunks copies;

	struct sink *memory_sink;
	struct sink *disk_sink; /* with the root's top layer, if its changes are wanted */
	struct layer top;
	uint64_t copied_bytes; /* by the last copy, without zeros */
};

int saver_open(struct saver *saver, const struct save_fds *fds, struct error *err);

/* CHAIN may be NULL. */
void saver_notify(enum saving_step step, const struct chain *chain);

/* Copies what has changed, while the guest is held for that much of the time. */
int saver_copy(struct saver *saver, unsigned hold_percent, struct error *err);

/*
 * Has the guest scrub its memory, copies what has changed, and replaces the free pages with zeros.
 * If the guest uses one of those later, it writes to it first, so the next copy has that page
 * again.
 */
int saver_copy_scrubbed(struct saver *saver, struct error *err);

/* Has the guest paused, copies the rest, and gives the checkpoint its state. */
int saver_pause(struct saver *saver, struct error *err);

int saver_release_guest(struct error *err);
