/*
 * An errand is a task that the agent does itself, so that a root needs no program for it: one thing
 * with one file, one connection to a port, or the arrangement of a guest as a container.
 *
 * An errand with a file first writes the entry of that file. A READ goes on with its bytes, a LIST
 * with an entry for each thing below it, and a WATCH with one for each change. A WRITE first takes
 * pieces from its input, each a 32-bit size and that many bytes, and changes nothing until one is
 * empty. A REMOVE writes nothing. A status below 125 is an errno.
 *
 * An ARRANGE takes steps from its input, up to an empty one. Each is its name and then its words,
 * all with NULs; errand_arrange.c has the table. A file's bytes follow its step.
 */
#pragma once

#include <stdint.h>

/* All but the last two are as in vmm.h. */
enum errand_kind {
	ERRAND_READ,
	ERRAND_WRITE,
	ERRAND_STAT,
	ERRAND_LIST,
	ERRAND_MAKE_DIRECTORY,
	ERRAND_MOVE,
	ERRAND_REMOVE,
	ERRAND_WATCH,
	ERRAND_DIAL = 64,
	ERRAND_ARRANGE,
};

/* These are as enum vmm_change in vmm.h. */
enum errand_change {
	ERRAND_UNCHANGED,
	ERRAND_CREATED,
	ERRAND_WRITTEN,
	ERRAND_REMOVED,
	ERRAND_MOVED_AWAY,
	ERRAND_RESTAMPED,
};

#define ERRAND_UNKNOWN "the guest's agent does not know this request"

#define ERRAND_MAX_TEXT_BYTES 16384

/* Its path, owner, group and link follow, each with a NUL. */
struct errand_entry {
	uint32_t text_bytes, change;
	uint32_t mode, target_mode, uid, gid;
	uint64_t size, modified_at_ms;
};
