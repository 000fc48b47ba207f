/*
 * The requests that agent_request.h describes. Each runs in a child of the agent, as the task's
 * user.
 */
#pragma once

#include "agent_request.h"
#include "error.h"

struct agent_request {
	const char *kind, *number; /* an offset, a depth or a port */
	const char *path, *destination;
};

/* request.c: returns the status to exit with. */
int request_run(const struct agent_request *request, struct error *err);

/* The rest fail with the cause in errno. Paths are absolute. */

/* request_entry.c: writes the entry of PATH. The file may be missing only if this is a change. */
int request_describe(const char *path, enum agent_file_change change, struct error *err);

typedef int request_visit_fn(const char *path, bool is_directory, struct error *err);

/*
 * request_entry.c: visits all that is below PATH, in order. It skips what has gone or is
 * unreadable.
 */
int request_walk(const char *path, uint64_t depth, request_visit_fn *visit, struct error *err);

/* request_entry.c: writes the entry of PATH, which must lead to a readable directory. */
int request_describe_directory(const char *path, struct error *err);

int request_write(const char *path, struct error *err);
int request_watch(const char *path, uint64_t depth, struct error *err);
int request_set_up_container(struct error *err);
int request_dial(uint16_t port, struct error *err);

/* request_copy.c: copies until FROM ends, or at most LIMIT bytes. Returns how many, or -1. */
int64_t request_copy_bytes(int from, int to, uint64_t limit);
