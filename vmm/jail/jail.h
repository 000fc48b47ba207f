/*
 * What both sides of a jail share. A program is jailed in three stages:
 *
 *   jail_start()  in the parent: starts the program in new namespaces. See jail_parent.h.
 *   jail_enter()  in the program: gives up the host's files and all privileges. See jail_child.h.
 *   jail_seal()   in the program, once it is set up: leaves it a short table of system calls.
 *
 * Seccomp, no_new_privs and the loss of all capabilities are mandatory. The other layers depend on
 * the host. A strict jail requires them all, and any other reports which it got.
 */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "error.h"

/* The only descriptor that a jailed program starts with, beside /dev/null as its stdio. */
#define JAIL_CONTROL_FD 3

enum jail_layer {
	JAIL_USER_NAMESPACE,
	JAIL_MOUNT_NAMESPACE,
	JAIL_PID_NAMESPACE,
	JAIL_NETWORK_NAMESPACE,
	JAIL_IPC_NAMESPACE,
	JAIL_UTS_NAMESPACE,
	JAIL_EMPTY_ROOT,
	JAIL_UNPRIVILEGED_USER,
	JAIL_LANDLOCK,
	JAIL_VIOLATION_REPORTS,
	JAIL_LAYER_COUNT,
};

typedef uint64_t jail_layers; /* a BIT() for each enum jail_layer */

#define JAIL_ALL_LAYERS (BIT(JAIL_LAYER_COUNT) - 1)

/* Lists LAYERS in words. */
void jail_describe(jail_layers layers, char *text, size_t capacity);

#define JAIL_WARNING_BYTES 1024

/* If a jail with these LAYERS lacks just what Ubuntu's AppArmor withholds, says how to get that. */
bool jail_word_apparmor_advice(jail_layers layers, char text[JAIL_WARNING_BYTES]);

/*
 * If a jail has only these LAYERS, says which it lacks. False if there is nothing to say. The
 * advice on AppArmor is for a host in its usual state, and so is given only if IS_FIRST_TIME.
 */
bool jail_word_warning(jail_layers layers, char text[JAIL_WARNING_BYTES],
		       bool (*is_first_time)(const char *subject));

struct jail_limits {
	unsigned fds;
	unsigned threads;    /* with the workers that KVM and io_uring start */
	uint64_t file_bytes; /* no file grows past this */
	int root; /* a directory in which it may make files, and which becomes its root; or -1 */
	uint64_t memory_bytes; /* of address space, or 0 for no limit */
};

/* One system call, or those of its uses in which one argument has certain bits. */
struct jail_rule {
	int call;
	int argument; /* which one must equal VALUE in the bits of MASK, or -1 */
	uint64_t mask, value;
	bool needs_approval; /* The parent decides on each call, unless the jail has no listener. */
	const char *name;    /* of VALUE or MASK, for the published tables */
};

/* clang-format off */
#define JAIL_ALLOW(name) { SYS_##name, -1, 0, 0, false, "" }
#define JAIL_ALLOW_IF(name, argument, value) { SYS_##name, argument, UINT64_MAX, value, false, #value }
#define JAIL_ASK_IF(name, argument, value) { SYS_##name, argument, UINT64_MAX, value, true, #value }
#define JAIL_ALLOW_WITHOUT(name, argument, bits) { SYS_##name, argument, bits, 0, false, #bits }
/* clang-format on */

/* In a rule, this stands for the id of the sealed process. No real id is so large. */
#define JAIL_OWN_ID 0x7fff1d1d

#define JAIL_MAX_INSTRUCTIONS 512

/* What libseccomp has made of a table when the program was built. See jail_table.h. */
struct jail_filter {
	/* A forbidden call shows on a listener under the first, and kills under the second. */
	struct sock_fprog reporting, killing;
	/*
	 * For a process that has inherited a filter. That filter's errno takes precedence over a
	 * listener, and would hide the calls that confine() denies. So this one kills on those, and
	 * reports the rest.
	 */
	struct sock_fprog inheriting;
	bool refuses_harmless_calls;
	const char *rules; /* one a line, as tools/lib/escape/tables.py reads them */
};

#define JAIL_CALL_BYTES 160 /* for the name of a call and its first arguments */
