/* The system calls that the proxy may make. */
#include "calls.h"

#include <sys/socket.h>

static const struct jail_rule rules[] = {
	GATEWAY_RULES,
	JAIL_ALLOW(read),
	JAIL_ALLOW(write),
	JAIL_ALLOW_IF(setsockopt, 2, SO_LINGER), /* to reset a connection */
	JAIL_ALLOW(pread64),			 /* to read the settings */
	/* OpenSSL needs these, and qsort() needs sysinfo(). */
	JAIL_ALLOW(getrandom),
	JAIL_ALLOW(getpid),
	JAIL_ALLOW(futex),
	JAIL_ALLOW(time),
	JAIL_ALLOW(gettimeofday),
	JAIL_ALLOW(sysinfo),
};

const struct jail_table jail_tables[] = {
	{ "proxy_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
