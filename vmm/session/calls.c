/* The system calls that the session may make. It cannot open a file, or make a socket. */
#include <fcntl.h>

#include "jail_table.h"

static const struct jail_rule rules[] = {
	JAIL_ALLOW(ppoll),
	JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW(sendmsg),
	JAIL_ALLOW(shutdown),
	JAIL_ALLOW(read),
	JAIL_ALLOW(readv),
	JAIL_ALLOW(pread64),
	JAIL_ALLOW(write),
	JAIL_ALLOW(writev),
	JAIL_ALLOW(pwrite64),
	JAIL_ALLOW(splice),
	JAIL_ALLOW_IF(pipe2, 1, O_CLOEXEC | O_NONBLOCK),
	JAIL_ALLOW_IF(fcntl, 1, F_GETFL),
	JAIL_ALLOW_IF(fcntl, 1, F_SETFL),
	JAIL_ALLOW_IF(fcntl, 1, F_SETPIPE_SZ),
	JAIL_ALLOW(close),
	JAIL_ALLOW(brk),
	JAIL_ALLOW_IF(mmap, 2, PROT_READ | PROT_WRITE),
	JAIL_ALLOW(mremap),
	JAIL_ALLOW(munmap),
	JAIL_ALLOW_IF(madvise, 2, MADV_DONTNEED),
	JAIL_ALLOW_IF(madvise, 2, MADV_NOHUGEPAGE),
	JAIL_ALLOW(clock_gettime),
	JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "session_filter", JAIL_RULES(rules) },
	{ 0 },
};
