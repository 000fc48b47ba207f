/*
 * Between a supervisor and the vmm-snapshot that saves its guest. The helper does all that blocks,
 * and asks for each step with REPLY_STEP. A supervisor that cannot take one ends the helper, and
 * whatever becomes of the helper, the guest goes on.
 *
 * For a guest that arrives, the helper is the supervisor's client. It sends ARRIVE and awaits
 * REPLY_STEP; sends PROCEED when the checkpoint is whole and awaits REPLY_STARTED; and sends
 * PROCEED again to let the guest run.
 */
#pragma once

#include "supervisor_protocol.h"

/* What the request brings. */
enum saving_fd {
	SAVING_FD_DIRECTORY, /* the sandbox's */
	SAVING_FD_MANIFEST,
	SAVING_FD_COPIES, /* from the monitor */
	SAVING_FD_LINK,	  /* to another host */
};

enum saving_step {
	STEP_COPY,   /* while the guest runs; text: the per cent of the time for which to hold it */
	STEP_PAUSE,  /* and copy the rest; PROCEED answers, with the ledger */
	STEP_RESUME, /* the guest is no longer needed */
	STEP_LET_GO, /* it is never to run here again; PROCEED answers */
	STEP_DISK,   /* text: the root's frozen layers from now on, or from the pause */
	STEP_MEMORY, /* text: the layers that hold all of the last copy */
	STEP_SCRUB,  /* the guest erases what finished commands have left; PROCEED answers */
	STEP_LIST_FREE, /* PROCEED answers, with a bit for each physical page that is free */
};
