#include "jails.h"

#include "jail_child.h"
#include "tree.h"

#define CHECKER_MEMORY_BYTES (2 * GIB)

extern const struct jail_filter unpacker_filter, checker_filter; /* from calls.c */

static void enter(struct jail_limits limits, const struct jail_filter *filter)
{
	struct error err;

	limits.fds = TREE_MAX_DEPTH + 16;
	limits.threads = 1;
	if (jail_enter(&limits, &err) < 0 || jail_seal(filter, &err) < 0)
		jail_fail(&err);
}

void unpacker_enter_jail(int staging, uint64_t limit_bytes)
{
	enter((struct jail_limits){ .root = staging, .file_bytes = limit_bytes }, &unpacker_filter);
}

void checker_enter_jail(int staging)
{
	enter((struct jail_limits){ .root = staging,
				    .is_root_read_only = true,
				    .memory_bytes = CHECKER_MEMORY_BYTES },
	      &checker_filter);
}
