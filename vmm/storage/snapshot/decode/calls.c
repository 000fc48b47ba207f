/* The system calls that the decoder may make. */
#include "decoder_protocol.h"
#include "jail_table.h"

/* It can open nothing. It cannot write to its stream, which may be a socket or the user's file. */
static const struct jail_rule rules[] = {
	JAIL_ALLOW(read),
	JAIL_ALLOW(poll),
	JAIL_ALLOW_IF(pwrite64, 0, DECODER_SHARED_FD),
	JAIL_ALLOW_IF(pwrite64, 0, DECODER_DISK_FD),
	JAIL_ALLOW_IF(pwrite64, 0, DECODER_MEMORY_FD),
	JAIL_ALLOW_IF(pwrite64, 0, DECODER_LOG_FD),
	JAIL_ALLOW_IF(fallocate, 0, DECODER_DISK_FD),
	JAIL_ALLOW_IF(fallocate, 0, DECODER_MEMORY_FD),
	JAIL_ALLOW(fstatfs),
	JAIL_ALLOW(close),
	JAIL_ALLOW(brk),
	JAIL_ALLOW_WITHOUT(mmap, 2, PROT_EXEC),
	JAIL_ALLOW(mremap),
	JAIL_ALLOW(munmap),
	JAIL_ALLOW(restart_syscall), /* A poll() goes on with this after a stop. */
	JAIL_REFUSAL_RULES,
	JAIL_ALLOW(exit_group),
};

const struct jail_table jail_tables[] = {
	{ "decoder_filter", JAIL_RULES(rules), .refuses_harmless_calls = true },
	{ 0 },
};
