/* Enters the comparer's jail. */
#include "compare.h"
#include "jail_child.h"

extern const struct jail_filter comparer_filter; /* from calls.c */

void comparer_enter_jail(void)
{
	const struct jail_limits limits = {
		.fds = COMPARER_MAX_FDS + 16, .threads = 1, .root = -1, .memory_bytes = 2 * GIB
	};
	struct error err;

	if (jail_enter(&limits, &err) < 0 || jail_seal(&comparer_filter, &err) < 0)
		jail_fail(&err);
}
