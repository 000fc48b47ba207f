/*
 * A copy out of a guest is unpacked in a hidden directory at its destination, and only whole files
 * are moved from there into place.
 *
 * All copies of one user to one destination share an outer directory with a fixed name. Each has a
 * directory in it, which is locked while it is in use. If its maker is killed, a child that waits
 * for the lock removes it. If that is killed too, the next copy finds it there and removes it.
 */
#pragma once

#include <sys/types.h>

#include "error.h"

struct staging {
	int parent; /* The caller owns this. */
	char name[40], inner_name[20];
	int fd; /* The inner directory, where the unpacker may write. It holds the lock. */
	pid_t cleaner;
	bool is_probed;
	uint64_t hole_bytes;
};

/* Remove it even if this fails. The caller must have no other thread. */
int staging_make(struct staging *staging, int parent, struct error *err);

/* The unit of a hole in its file system, or 0 if that fills holes, as FAT does. */
uint64_t staging_hole_bytes(struct staging *staging);

void staging_remove(struct staging *staging);
