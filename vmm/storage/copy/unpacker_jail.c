#include <signal.h>

#include "fd.h"
#include "message.h"
#include "tree.h"
#include "unpacker.h"

extern const struct jail_filter unpacker_filter; /* from calls.c */

int unpacker_enter_jail(struct unpacker_order *order, int directory, struct error *err)
{
	/* The kernel's limit on a file counts its holes. */
	const struct jail_limits limits = { .fds = TREE_MAX_DEPTH + 16,
					    .threads = 1,
					    .file_bytes = order->block_bytes ? UINT64_MAX
									     : order->limit_bytes,
					    .root = directory };
	const struct unpacker_report jailed = { .verdict = UNPACKER_JAILED };
	AUTO_CLOSE int listener = -1;

	signal(SIGXFSZ, SIG_IGN);
	if (jail_enter(&order->ticket, &limits, err) < 0 ||
	    jail_seal(&order->ticket, &unpacker_filter, &listener, err) < 0 ||
	    (order->strict && jail_require_all(&order->ticket, err) < 0))
		return -1;
	return message_send(JAIL_CONTROL_FD, &jailed, sizeof(jailed), &listener, 1) < 0
		       ? fail_errno(err, "cannot report")
		       : 0;
}
