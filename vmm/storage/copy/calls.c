/* The system calls that the unpacker and the checker may make. */
#include <fcntl.h>
#include <sys/stat.h>

#include "jail_table.h"

/* It has no mknod, link, rename or seek, and no way to set a set-id bit. */
static const struct jail_rule unpacker_rules[] = {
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

/* It can change no name, mode or byte. It only restores the times of what it has read. */
static const struct jail_rule checker_rules[] = {
	JAIL_ALLOW_WITHOUT(openat, 2, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC),
	JAIL_ALLOW(getdents64),
	JAIL_ALLOW(newfstatat),
	JAIL_ALLOW(fstat),
	JAIL_ALLOW(readlinkat),
	JAIL_ALLOW(read),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(close),
	JAIL_ALLOW_IF(utimensat, 1, 0),
	JAIL_ALLOW_IF(fcntl, 1, F_GETFL), /* fdopendir() makes these two. */
	JAIL_ALLOW_IF(fcntl, 1, F_SETFD),
	JAIL_ALLOW(brk),
	JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC),
	JAIL_ALLOW(mremap),
	JAIL_ALLOW(munmap),
	JAIL_ALLOW(sysinfo), /* qsort() makes this. */
	JAIL_REFUSAL_RULES,
	JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "unpacker_filter", JAIL_RULES(unpacker_rules) },
	{ "checker_filter", JAIL_RULES(checker_rules), .refuses_harmless_calls = true },
	{ 0 },
};
