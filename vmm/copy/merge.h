/*
 * A copy out of a guest is unpacked in a hidden directory at its destination, and moved into place
 * only when it is whole. So the unpacker never sees what was there, and a failed copy leaves
 * nothing.
 */
#pragma once

#include "parcel.h"

struct staging {
	int parent; /* not ours to close */
	char name[32];
	int fd; /* where the unpacker may write */
};

int staging_make(struct staging *staging, int parent, struct error *err);

/* Moves TOP to its place. Directories are merged, and no link is followed on either side. */
int staging_merge(const struct staging *staging, const char *top, const struct parcel_place *place,
		  struct error *err);

void staging_remove(struct staging *staging);
