/* Both sides of a helper: a trusted program of ours that is started to serve one request. */
#pragma once

#include <signal.h>

#include "reply.h"
#include "request.h"

#define HELPER_SUPERVISOR "vmm-supervisor"
#define HELPER_COPY "vmm-copy"
#define HELPER_IMAGE "vmm-image"
#define HELPER_SNAPSHOT "vmm-snapshot"
#define HELPER_DIFF "vmm-diff"
#define HELPER_AUDIT "vmm-audit"
#define HELPER_DOCTOR "vmm-doctor"

struct helper {
	int socket, pidfd;
};

#define HELPER_NONE ((struct helper){ -1, -1 })

/* A NAME without a slash is a program beside this one. Close the helper even if this fails. */
int helper_start(struct helper *helper, const char *name, struct request request,
		 struct error *err);

/* Waits for the process. If there is none, or the caller has reaped it, the status is all zero. */
siginfo_t helper_reap(struct helper *helper);

/* Closes the connection, which makes the helper exit, and waits for it. */
void helper_close(struct helper *helper);

/* For the helper's main(): receives its request, which is of one of the TYPES, or exits. */
struct request helper_begin(const struct request_type *const *types);

/* From now on, the helper ends when its caller hangs up. CLEAN_UP runs in a signal handler. */
void helper_follow_caller(void (*clean_up)(void));

/* HOW is SIG_BLOCK to delay that exit while there is something to clean up, then SIG_UNBLOCK. */
void helper_hold_signals(int how);
