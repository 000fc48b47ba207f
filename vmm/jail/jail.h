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

/* Writes the names of the LAYERS, with commas between them. */
void jail_describe(jail_layers layers, char *text, size_t capacity);

#define JAIL_WARNING_BYTES 1024

/* If the jail lacks exactly what Ubuntu's AppArmor withholds, writes how to get it. */
bool jail_format_apparmor_advice(jail_layers layers, char text[JAIL_WARNING_BYTES]);

/*
 * Writes a warning that names the layers that are missing, and returns whether to show it. Ubuntu
 * lacks some by default, so its advice is shown only when IS_FIRST_TIME says so.
 */
bool jail_format_warning(jail_layers layers, char text[JAIL_WARNING_BYTES],
			 bool (*is_first_time)(const char *subject));

struct jail_limits {
	unsigned fds;
	unsigned threads;    /* This counts the workers that KVM and io_uring start. */
	uint64_t file_bytes; /* No file grows past this size. */
	int root; /* The directory that becomes its root, where it may make files; or -1. */
	uint64_t memory_bytes;	/* The limit on its address space, or 0 for none. */
	bool is_root_read_only; /* It may read the files in its root, and not make any. */
};

/* Allows a system call, either always or when one of its arguments has certain bits. */
struct jail_rule {
	int call;
	int argument; /* The index of the argument that must equal VALUE under MASK, or -1. */
	uint64_t mask, value;
	bool is_fixed;	  /* The next argument must also point to one from jail_fix_arguments(). */
	const char *name; /* The source's text for VALUE or MASK, which the docs show. */
};

/* clang-format off */
#define JAIL_ALLOW(name) { SYS_##name, -1, 0, 0, false, "" }
#define JAIL_ALLOW_IF(name, argument, value) { SYS_##name, argument, UINT64_MAX, value, false, #value }
#define JAIL_ALLOW_FIXED(name, argument, value) { SYS_##name, argument, UINT64_MAX, value, true, #value }
#define JAIL_ALLOW_WITHOUT(name, argument, bits) { SYS_##name, argument, bits, 0, false, #bits }
/* clang-format on */

/* In a rule, this stands for the id of the sealed process. No real id is so large. */
#define JAIL_OWN_ID 0x7fff1d1d

/* The number and the size of the arguments that jail_fix_arguments() takes: both powers of two. */
#define JAIL_FIXED_COUNT UINT64_C(4)
#define JAIL_FIXED_BYTES UINT64_C(32)

/*
 * A filter cannot see behind a pointer. So this copies the arguments for a JAIL_ALLOW_FIXED() rule
 * to read-only memory, and the filter lets the call point only to those. It must allow no call that
 * changes mappings. A program calls this once, before it is sealed. Returns the copy, or NULL.
 */
const void *jail_fix_arguments(const void *arguments, struct error *err);

/* In a compiled filter, these stand for the two halves of the address of those arguments. */
#define JAIL_FIXED_HIGH 0x7fff1d1e
#define JAIL_FIXED_LOW 0x7fff1000

#define JAIL_MAX_INSTRUCTIONS 512

/* The BPF programs that the build compiles from one table of rules. See jail_table.h. */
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
	const char *rules; /* One rule a line, as tools/lib/escape/tables.py reads them. */
};

#define JAIL_CALL_BYTES 160 /* for the name of a call and its first arguments */
