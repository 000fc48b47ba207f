/*
 * Which symbolic links may come out of a guest. These functions make no system call and allocate
 * nothing.
 */
#pragma once

#include <limits.h>

#include "util.h"

/* What a path leads to in the tree that comes out, if its last name is not followed. */
enum link_entry {
	LINK_TO_NOTHING, /* it is not there, or does not come out */
	LINK_TO_FILE,
	LINK_TO_DIRECTORY,
	LINK_TO_SHARED_DIRECTORY, /* a link may lead through it, but not to what else is there */
	LINK_TO_LINK,
};

/*
 * PATH is from the top of the tree, which is "", and leads through directories only. For a link,
 * this fills TARGET.
 */
typedef enum link_entry link_lookup(void *context, const char *path, char target[PATH_MAX]);

/*
 * Whether the link at PATH resolves to a part of the tree, and cannot be made to leave the tree by
 * other links that pass this test. So each target on the way must be relative, and have ".." only
 * at its start: where "a/.." leads depends on what "a" is on the day. None may name a .git.
 */
bool link_stays_inside(const char *path, link_lookup *lookup, void *context);
