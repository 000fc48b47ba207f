/*
 * The parent's side of a jail: it starts a jailed program, exchanges messages with it, and reaps
 * it. jail_child.h is the program's side.
 *
 * The child may have been taken over. Nothing that it does, or fails to do, blocks the parent, and
 * the parent gets no descriptor from it. This library checks only the size of a message, so the
 * caller must check every field.
 */
#pragma once

#include <signal.h>

#include "jail.h"
#include "pollset.h"

/* A kind of jailed program. Define one as a constant. */
struct jail_program {
	const char *file;  /* beside the running program, such as "vmm-convert" */
	const char *title; /* for errors, such as "the converter" */
	/* The bounds on a message from the child. Without a minimum, all have the maximum size. */
	size_t max_message_bytes, min_message_bytes;
};

/* What jail_receive() has found. With a negative event, the child has been killed and reaped. */
enum jail_event {
	JAIL_MISBEHAVED = -4, /* It sent a malformed message, or has stopped reading ours. */
	JAIL_VIOLATION,	      /* It made a forbidden system call. */
	JAIL_FAILED,	      /* It called jail_fail(). The error's text is the child's own. */
	JAIL_EXITED,	      /* It exited, with any status, or a signal killed it. */
	JAIL_NOTHING,
	JAIL_SEALED,  /* Its jail is complete, and `layers` is set. This precedes every message. */
	JAIL_REFUSED, /* A harmless system call of its has failed. The error's text names it. */
	JAIL_MESSAGE, /* A message of `message_bytes` has arrived. */
};

/* A child that leaves more messages than this unread has misbehaved. */
#define JAIL_MAX_QUEUED 4096
#define JAIL_MAX_SENT_FDS 8 /* with one jail_send() */

/* All zero is a jail with no child. It may be started again after it has ended. */
struct jail {
	/* The caller may read these. */
	const struct jail_program *program;
	bool is_running; /* from jail_start() until it is reaped */
	bool is_sealed;	 /* stays set after the end */
	pid_t pid;
	jail_layers layers;
	size_t message_bytes;
	size_t queued;	  /* messages that its socket has had no room for yet */
	int failure_code; /* of the child's error, with JAIL_FAILED; it may be any number */
	siginfo_t status; /* how it ended */

	/* The rest is private. */
	int pidfd, control, listener;
	bool has_message, has_call, has_overflowed;
	unsigned refusals;
	struct jail_queued *first, *last;
	char violation[JAIL_CALL_BYTES];
};

/*
 * Starts the program in new namespaces, where it waits for jail_configure(). It is killed when the
 * calling thread ends.
 */
int jail_start(struct jail *jail, const struct jail_program *program, struct error *err);

/*
 * Sends what the child's jail_begin() receives. The FDS stay the caller's, and those that are -1
 * are left out. If IS_STRICT, the child fails unless the host gives its jail every layer.
 */
int jail_configure(struct jail *jail, bool is_strict, const void *config, size_t size,
		   const int *fds, size_t fd_count, struct error *err);

/* Sends a message or queues it. Takes the FDS, which may be -1. With no child, it drops both. */
void jail_send(struct jail *jail, const void *message, size_t size, const int *fds,
	       size_t fd_count);

/* An event loop calls the first before each wait, and the second once after it. */
void jail_poll(struct jail *jail, struct pollset *set);
enum jail_event jail_receive(struct jail *jail, void *message, struct error *err);

/*
 * For a program with no event loop: waits for the next event. Returns JAIL_NOTHING at the deadline,
 * or when CANCEL, which may be -1, is readable. Refused calls go to the syslog, not to the caller.
 */
enum jail_event jail_wait(struct jail *jail, uint64_t deadline_ns, int cancel, void *message,
			  struct error *err);

/* Kills and reaps the child, if there is one. Returns JAIL_VIOLATION or JAIL_EXITED. */
enum jail_event jail_stop(struct jail *jail, struct error *err);

/* The same, for a child whose message the caller has found malformed: JAIL_MISBEHAVED. */
enum jail_event jail_reject(struct jail *jail, struct error *err);

/* The same, for a caller that does not care how the child ended. */
void jail_end(struct jail *jail);

/* Writes a refused call to the host's syslog, for a parent that has no audit log. */
void jail_log_refusal(const struct jail *jail, const struct error *refusal);
