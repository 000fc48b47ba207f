#include <sys/resource.h>

#include "compare.h"
#include "fd.h"
#include "message.h"

#define MAX_MEMORY_BYTES (2 * GIB)

extern const struct jail_filter comparer_filter; /* from calls.c */

int comparer_enter_jail(struct comparer_order *order, struct error *err)
{
	static struct comparer_message jailed = { .kind = COMPARER_JAILED };
	const struct jail_limits limits = { .fds = COMPARER_MAX_FDS + 16,
					    .threads = 1,
					    .root = -1 };
	AUTO_CLOSE int listener = -1;

	setrlimit(RLIMIT_AS, &(struct rlimit){ MAX_MEMORY_BYTES, MAX_MEMORY_BYTES });
	if (jail_enter(&order->ticket, &limits, err) < 0 ||
	    jail_seal(&order->ticket, &comparer_filter, &listener, err) < 0 ||
	    (order->strict && jail_require_all(&order->ticket, err) < 0))
		return -1;
	jailed.layers = order->ticket.layers;
	return message_send(JAIL_CONTROL_FD, &jailed, sizeof(jailed), &listener, 1) < 0
		       ? fail_errno(err, "cannot report")
		       : 0;
}
