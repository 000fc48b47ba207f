/* What the files of this library share, including the functions that tests wrap. */
#pragma once

#include <linux/seccomp.h>

#include "jail.h"

/* A jail that root starts runs as this user, who by convention owns nothing. */
#define JAIL_NOBODY 65534

/* The parent's first message: what it knows, and the child cannot find out. */
struct jail_setup {
	jail_layers layers;
	bool is_root; /* The child's uid is root's outside its namespace too, so it must change. */
	bool is_strict;
	bool has_inherited_filter; /* The child sets this. */
};

/* A child reports each kind of system call that it is refused, but at most this many kinds. */
#define JAIL_MAX_REFUSALS 16

#define JAIL_NOTICE_MARK UINT32_MAX

/* The library's own message from a child. The mark tells it from the program's messages. */
struct jail_notice {
	uint32_t mark;
	enum jail_notice_kind {
		JAIL_NOTICE_SEALED, /* The seccomp listener is attached, if there is one. */
		JAIL_NOTICE_REFUSED,
		JAIL_NOTICE_FAILED,
	} kind;
	union {
		jail_layers layers;
		struct seccomp_data call; /* with its first three arguments */
		struct error err;
	};
};

struct jail_process {
	pid_t pid;
	int pidfd;
	int control; /* This is the other end of its JAIL_CONTROL_FD, and does not block. */
	jail_layers layers;
};

/* Starts the program with this NAME in as many new namespaces as the host allows. */
int jail_spawn(const char *name, struct jail_process *process, struct error *err);

struct jail;

/* Kills the child and waits for it. Its socket stays open. */
void jail_reap(struct jail *jail);

/* Does the work of jail_enter(), and adds the layers that it got to SETUP. */
int jail_isolate(struct jail_setup *setup, const struct jail_limits *limits, struct error *err);

/*
 * Denies all that Landlock can, except to make files under ROOT, or else only to read them, if ROOT
 * is not -1. With MAY_READ, it denies only to change and to run files. Returns false if the host
 * has no Landlock.
 */
bool jail_enter_landlock(bool may_read, int root, bool is_root_read_only);

/*
 * Filters every thread. A forbidden call stops its thread and shows on *LISTENER. If the host has
 * no listener to give, *LISTENER is -1 and such a call kills the process.
 */
int jail_load_filter(struct jail_setup *setup, const struct jail_filter *filter, int *listener,
		     struct error *err);

/* From now on, a call that the filter traps fails with an errno. Returns -1 with errno, or 0. */
int jail_refuse_trapped_calls(void);
