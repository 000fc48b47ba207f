/* The requests that errand.h describes. Each runs in a child of the agent, as the task's user. */
#pragma once

#include "errand.h"
#include "error.h"

struct errand {
	const char *kind, *number; /* an offset, a depth or a port */
	const char *path, *destination;
};

/* errand.c: returns the status to exit with. */
int errand_run(const struct errand *errand, struct error *err);

/* The rest fail with the cause in errno. Paths are absolute. */

/* errand_entry.c: writes the entry of PATH. The file may be missing only if this is a change. */
int errand_tell(const char *path, enum errand_change change, struct error *err);

typedef int errand_visit_fn(const char *path, bool is_directory, struct error *err);

/*
 * errand_entry.c: visits all that is below PATH, in order. It skips what has gone or is unreadable.
 */
int errand_walk(const char *path, uint64_t depth, errand_visit_fn *visit, struct error *err);

/* errand_entry.c: writes the entry of PATH, which must lead to a readable directory. */
int errand_tell_directory(const char *path, struct error *err);

int errand_write(const char *path, struct error *err);
int errand_watch(const char *path, uint64_t depth, struct error *err);
int errand_arrange(struct error *err);
int errand_dial(uint16_t port, struct error *err);

/* errand_copy.c: copies until FROM ends, or at most LIMIT bytes. Returns how many, or -1. */
int64_t errand_pour(int from, int to, uint64_t limit);
