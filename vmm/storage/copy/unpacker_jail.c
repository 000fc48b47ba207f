#include "jail_child.h"
#include "tree.h"
#include "unpacker.h"

extern const struct jail_filter unpacker_filter; /* from calls.c */

void unpacker_enter_jail(const struct unpacker_order *order, int directory)
{
	/* The kernel's limit on a file counts its holes. */
	const struct jail_limits limits = { .fds = TREE_MAX_DEPTH + 16,
					    .threads = 1,
					    .file_bytes = order->block_bytes ? UINT64_MAX
									     : order->limit_bytes,
					    .root = directory };
	struct error err;

	if (jail_enter(&limits, &err) < 0 || jail_seal(&unpacker_filter, &err) < 0)
		jail_fail(&err);
}
