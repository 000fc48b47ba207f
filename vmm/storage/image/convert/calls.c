/* The system calls that the converter may make. */
#include <fcntl.h>

#include "jail_table.h"

/* It can open nothing, and so reaches only the files that it is given. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(read),
	JAIL_ALLOW(pread64),
	JAIL_ALLOW(write),
	JAIL_ALLOW(pwrite64),
	JAIL_ALLOW(lseek),
	JAIL_ALLOW(ftruncate),
	JAIL_ALLOW_IF(fallocate, 1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE),
	JAIL_ALLOW(close),
	JAIL_ALLOW(brk),
	JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC),
	JAIL_ALLOW(mremap),
	JAIL_ALLOW(munmap),
	JAIL_ALLOW(futex),
	JAIL_ALLOW(sysinfo),	   /* for qsort() */
	JAIL_ALLOW(time),	   /* where there is no vDSO */
	JAIL_ALLOW(clock_gettime), /* likewise */
	JAIL_REFUSAL_RULES,
	JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "converter_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
