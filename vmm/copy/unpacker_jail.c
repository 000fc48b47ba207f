#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "fd.h"
#include "message.h"
#include "tree.h"
#include "unpacker.h"

/* With no mknod, link or rename, and no way to set a set-id bit. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(read),
	JAIL_ALLOW(write),
	JAIL_ALLOW(close),
	JAIL_ALLOW_WITHOUT(openat, 3, S_ISUID | S_ISGID),
	JAIL_ALLOW_WITHOUT(mkdirat, 2, S_ISUID | S_ISGID),
	JAIL_ALLOW_WITHOUT(fchmod, 1, S_ISUID | S_ISGID),
	JAIL_ALLOW(symlinkat),
	JAIL_ALLOW(utimensat),
	JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW(exit_group),
};

int unpacker_enter_jail(struct unpacker_order *order, int directory, struct error *err)
{
	const struct jail_limits limits = { .fds = TREE_MAX_DEPTH + 16,
					    .threads = 1,
					    .file_bytes = order->limit_bytes,
					    .root = directory };
	static const struct unpacker_report jailed = { .verdict = UNPACKER_JAILED };
	AUTO_CLOSE int listener = -1;

	signal(SIGXFSZ, SIG_IGN);
	umask(0);
	if (jail_enter(&order->ticket, &limits, err) < 0 ||
	    jail_seal(&order->ticket, rules, ARRAY_LEN(rules), &listener, err) < 0 ||
	    (order->strict && jail_require_all(&order->ticket, err) < 0))
		return -1;
	return message_send(JAIL_CONTROL_FD, &jailed, sizeof(jailed), &listener, 1) < 0
		       ? fail_errno(err, "cannot report")
		       : 0;
}
