/* The writes of a guest that did not reach the host's files, as its block devices saw them. */
#pragma once

#include "guest.h"

/* Since the sandbox was last started, so a reboot of the guest does not hide a loss. */
struct lost_writes {
	uint32_t logged_disks; /* a bit for each */
	struct outcome first;
	struct outcome first_kept; /* on a volume or a --disk */
	bool is_unflushed;	   /* the guest ended before it had written those out */
};

#define LOST_WRITES_UNFLUSHED                                                                \
	"the guest ended before it had written out its files, so its volumes and disks may " \
	"lack its last writes"

/* Logs each disk on which a write has failed, once. */
void lost_writes_check(struct lost_writes *lost, const struct guest *guest);

/* Likewise for a guest that has ended, after syncing its volumes and disks. */
void lost_writes_finish(struct lost_writes *lost, const struct guest *guest);

/* The error to report, or NULL. A loss on the root does not count unless the root IS_WANTED. */
const struct outcome *lost_writes_error(const struct lost_writes *lost, bool is_root_wanted);
