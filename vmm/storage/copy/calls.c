/* The system calls that the unpacker may make. */
#include <sys/stat.h>

#include "jail_table.h"

/* With no mknod, link or rename, and no way to set a set-id bit. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(read),
	JAIL_ALLOW(write),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(close),
	JAIL_ALLOW_WITHOUT(openat, 3, S_ISUID | S_ISGID),
	JAIL_ALLOW_WITHOUT(mkdirat, 2, S_ISUID | S_ISGID),
	JAIL_ALLOW_WITHOUT(fchmod, 1, S_ISUID | S_ISGID),
	JAIL_ALLOW(symlinkat),
	JAIL_ALLOW(utimensat),
	JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "unpacker_filter", JAIL_RULES(rules) },
	{ 0 },
};
