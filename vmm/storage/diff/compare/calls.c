/* The system calls that the comparer may make. */
#include "compare.h"
#include "jail_table.h"

/* It can open nothing, and has its disks only to read. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(pread64), JAIL_ALLOW(lseek),	     JAIL_ALLOW_IF(write, 0, COMPARER_STREAM_FD),
	JAIL_ALLOW(close),   JAIL_ALLOW(brk),	     JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC),
	JAIL_ALLOW(mremap),  JAIL_ALLOW(munmap),     JAIL_ALLOW(futex),
	JAIL_ALLOW(sysinfo), /* for qsort() */
	JAIL_REFUSAL_RULES,  JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "comparer_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
