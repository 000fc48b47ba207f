/*
 * A copy out of a guest is unpacked in a hidden directory at its destination, and only whole files
 * are moved from there into place. So the unpacker never sees what was there.
 *
 * The directory is locked while it is in use. If its maker is killed, a child that waits for the
 * lock removes it. If that is killed too, the next copy to the same directory does.
 */
#pragma once

#include <sys/types.h>

#include "error.h"

#define STAGING_TOP "top" /* the name that the parcel's top entry gets there */

struct staging {
	int parent; /* not ours to close */
	char name[32];
	int fd; /* where the unpacker may write; it holds the lock */
	pid_t cleaner;
	uint64_t block_bytes; /* the unit of a hole there, or 0 if its file system fills them */
	bool has_hard_links;
};

/* Remove it even if this fails. The caller must have no other thread. */
int staging_make(struct staging *staging, int parent, struct error *err);

void staging_remove(struct staging *staging);
