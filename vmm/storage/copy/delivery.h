/* A tree on its way out of a guest. It is unpacked, then screened, and then merged. */
#pragma once

#include "omissions.h"
#include "parcel.h"
#include "staging.h"

struct delivery {
	const struct parcel_place *place;
	const char *source; /* what to call the top */
	bool is_verbatim;   /* links and Git's control files are not judged */
	struct omissions omissions;
	struct staging staging;
	/* The staged files that are safe as Git's index: with SHA-1, and with SHA-256. */
	struct inodes *indexes[2];
};
