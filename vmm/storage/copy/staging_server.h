/*
 * Serves the requests of staging_protocol.h. No other unjailed code reads what the unpacker and the
 * checker send. Whatever they ask, only the staged tree changes, and no symbolic link is followed.
 */
#pragma once

#include "omissions.h"
#include "staging.h"
#include "staging_protocol.h"
#include "tree.h"

struct staging_server {
	struct staging *staging;
	struct omissions *omissions;
	uint64_t limit_bytes;
	const struct archive_place *place; /* It is NULL while the unpacker is served. */
	void (*list_file)(const struct inventory_file *file); /* It may be NULL. */

	/* The rest is private. */
	unsigned depth;
	struct staging_level {
		int staged, existing; /* The second is -1 unless the destination has a directory. */
		mode_t staged_mode, existing_mode;
		char name[NAME_MAX + 1];
	} levels[TREE_MAX_DEPTH + 2];
	int selected_parent;
	char selected[NAME_MAX + 1];
};

/* The public members have been set. */
void staging_server_begin(struct staging_server *server);

/*
 * Returns 1 with a REPLY, 0 for the last message, or -1 for a malformed one. SIZE is at least
 * STAGING_HEADER_BYTES. The last message is left in REQUEST, with all its members checked.
 */
int staging_serve(struct staging_server *server, struct staging_request *request, size_t size,
		  struct staging_reply *reply);

void staging_server_end(struct staging_server *server);
