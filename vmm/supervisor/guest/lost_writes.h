/* The writes of a guest that did not reach the host's files, as its block devices saw them. */
#pragma once

#include "guest.h"

/* This covers the time since the sandbox was started, so a guest's reboot does not hide a loss. */
struct lost_writes {
	uint32_t logged_disks; /* It has a bit for each disk. */
	struct outcome first;
	struct outcome first_kept; /* This is the first loss on a volume or a --disk. */
	bool is_unflushed;	   /* The guest ended before it had flushed such a disk. */
};

#define LOST_WRITES_UNFLUSHED                                                                \
	"the guest ended before it had written out its files, so its volumes and disks may " \
	"lack its last writes"

/* Logs each disk on which a write has failed, once. */
void lost_writes_check(struct lost_writes *lost, const struct guest *guest);

/* Does the same for a guest that has ended, after syncing its volumes and disks. */
void lost_writes_finish(struct lost_writes *lost, const struct guest *guest);

/* Returns the error to report, or NULL. A loss on the root counts only if IS_ROOT_WANTED. */
const struct outcome *lost_writes_error(const struct lost_writes *lost, bool is_root_wanted);
