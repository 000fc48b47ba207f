/*
 * Saves a running guest: asks the supervisor for each step of snapshot_protocol.h, and takes the
 * copies that the monitor sends.
 */
#pragma once

#include "bases.h"
#include "snapshot_protocol.h"

struct saver {
	struct checkpoint checkpoint;
	struct bases bases;
	struct backing disk, memory;
	struct chunks copies;

	struct sink *memory_sink;
	struct sink *disk_sink; /* It is set, with `top`, if changes to the root are wanted. */
	struct layer top;
	uint64_t copied_bytes; /* How much the last copy has carried, without zeros. */
};

int saver_open(struct saver *saver, const struct save_fds *fds, struct error *err);

/* Reports a step to the supervisor. CHAIN may be NULL. */
void saver_notify(enum saving_step step, const struct chain *chain);

/* Copies what has changed. The guest is throttled: it is held for HOLD_PERCENT of the time. */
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
