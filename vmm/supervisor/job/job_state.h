/* The state of a job, which the files of this folder share. job.h is their interface. */
#pragma once

#include "copies.h"
#include "origin.h"
#include "pool_slot.h"
#include "sandbox.h"

enum job_phase {
	JOB_NONE,		 /* The supervisor has no job, or its creation is complete. */
	JOB_AWAITING_NETWORK,	 /* The boot waits for a certificate authority or saved tasks. */
	JOB_AWAITING_CHECKPOINT, /* A migrating guest still runs on the other host. */
	JOB_LOADING_TASKS,	 /* Its checkpoint has come, and the session reads its tasks. */
	JOB_AWAITING_HANDOVER,	 /* It has been loaded, and must not run yet. */
	JOB_IN_POOL,		 /* A spare is ready, and waits for a claim. */
	JOB_CLAIMED,	   /* It has a new record, and may wait for a certificate authority. */
	JOB_WORKING,	   /* The boot, the copies in, the command and the copies out. */
	JOB_SHUTTING_DOWN, /* A run's guest writes out what it holds. */
	JOB_CONCLUDED,	   /* Its outcome is known, and the sandbox is being removed. */
};

/* A run that is ended early still makes its copies out, with no network and a fixed deadline. */
struct interruption {
	struct outcome why; /* The rest is set only if this is known. */
	uint64_t kill_ns;   /* When its commands are killed, or CLOCK_NEVER once they have been. */
	uint64_t deadline_ns;
};

struct job {
	struct sandbox *sandbox;
	enum job_phase phase;
	struct sandbox_spec spec;
	struct origin origin;
	int stdio[3];		    /* A run's. */
	const char *evidence_draft; /* As in its request. */

	/* These are for a spare. */
	struct pool_slot slot;
	char *inputs;	      /* What it has started from, to be compared at the claim. */
	struct request claim; /* The spec points into it. */
	bool is_renamed;      /* The claim has given it a name. */

	struct task *task; /* A run's command, or NULL. */
	uint64_t deadline_ns;
	struct copies copies;
	struct outcome copy_failure;
	struct interruption interruption;
	struct outcome outcome;
	bool needs_turn; /* It has acted on the guest or a task after their turn in the loop. */
};
