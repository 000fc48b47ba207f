/*
 * A program's tables of allowed system calls are in the file calls.c beside its code. That file is
 * linked into compile.c, which runs during the build, and not into the program.
 */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "jail.h"

/* Groups of system calls that only an intruder would make. compile.c lists their members. */
enum jail_group {
	JAIL_ATTACKS = 1,  /* Tracing other processes, and the riskiest interfaces of the kernel. */
	JAIL_PROGRAMS = 2, /* Starting programs, and making or unmaking jails. */
	JAIL_NETWORK = 4,  /* Making any socket but a Unix one. */
	JAIL_OTHERS =
		8, /* Signals, connections and executable memory, which trusted programs need. */
};

struct jail_table {
	const char *filter;	       /* the name of the struct jail_filter that is made of it */
	const struct jail_rule *rules; /* several for the same call are alternatives */
	size_t rule_count;
	/*
	 * A new version of a library may make any harmless call. So in a program that is built on
	 * others' libraries, a call outside the table fails with an errno, unless only an intruder
	 * would make it. In any other program, every call outside the table is forbidden.
	 */
	bool refuses_harmless_calls;
	/*
	 * For confine(), in place of all the above: these groups fail with EPERM, and any other
	 * call passes. The filter is then a struct sock_fprog.
	 */
	unsigned denied_groups;
};

#define JAIL_RULES(array) .rules = (array), .rule_count = ARRAY_LEN(array)

/* A program that refuses harmless calls needs these, to tell its parent and go on. */
#define JAIL_REFUSAL_RULES JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD), JAIL_ALLOW(rt_sigreturn)

/* Each calls.c defines this. The last entry has no name. */
extern const struct jail_table jail_tables[];
