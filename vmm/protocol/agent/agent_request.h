/*
 * An agent request is a task that the agent does itself, so that a root needs no program for it. It
 * acts on one file, connects to a port, or sets the guest up as a container.
 *
 * A request about a file first writes the entry of that file. A READ goes on with its bytes, a LIST
 * with an entry for each thing below it, and a WATCH with one for each change. A WRITE first takes
 * pieces from its input, each a 32-bit size and that many bytes, and changes nothing until one is
 * empty. A REMOVE writes nothing. A status below 125 is an errno.
 *
 * SET_UP_CONTAINER takes steps from its input, up to an empty one. Each is its name and then its
 * words, all with NULs; the agent's request_container.c has the table. A file's bytes follow its
 * step.
 */
#pragma once

#include <stdint.h>

/* All but the last two are as in vmm.h. */
enum agent_request_kind {
	AGENT_REQUEST_READ,
	AGENT_REQUEST_WRITE,
	AGENT_REQUEST_STAT,
	AGENT_REQUEST_LIST,
	AGENT_REQUEST_MAKE_DIRECTORY,
	AGENT_REQUEST_MOVE,
	AGENT_REQUEST_REMOVE,
	AGENT_REQUEST_WATCH,
	AGENT_REQUEST_DIAL = 64,
	AGENT_REQUEST_SET_UP_CONTAINER,
};

/* These are as enum vmm_change in vmm.h. */
enum agent_file_change {
	AGENT_FILE_UNCHANGED,
	AGENT_FILE_CREATED,
	AGENT_FILE_WRITTEN,
	AGENT_FILE_REMOVED,
	AGENT_FILE_MOVED_AWAY,
	AGENT_FILE_RESTAMPED,
};

#define AGENT_REQUEST_UNKNOWN "the guest's agent does not know this request"

#define AGENT_FILE_MAX_TEXT_BYTES 16384

/* Its path, owner, group and link follow, each with a NUL. */
struct agent_file_entry {
	uint32_t text_bytes, change;
	uint32_t mode, target_mode, uid, gid;
	uint64_t size, modified_at_ms;
};
