/*
 * The job of a spare, a sandbox in a pool. It starts as a creation does, but with no network and no
 * log, and then waits. A claim turns it into the job of a run or a creation, whose guest is ready.
 */
#pragma once

#include "job_state.h"

/* Enters the pool's slot, and fills the job's spec from the pool's options. */
int spare_begin(struct job *job, struct spare_request *request, struct error *err);

/* Call it once the sandbox has its record, and before its inputs are opened. */
void spare_note_inputs(struct job *job);

/* Call it in each turn while the guest is up. It warms the guest, and then offers it. */
int spare_advance(struct job *job, struct error *err);

enum spare_answer {
	SPARE_REFUSED = -1, /* The claim is wrong, and the error says why. */
	SPARE_UNSUITABLE,   /* This claim needs an ordinary start. */
	SPARE_OUTDATED,	    /* What it has started from has changed, so it has left its slot. */
	SPARE_CLAIMED,	    /* It has the claim's name and record, and the job has its spec. */
};

/* With the first two answers, the spare is unchanged. The request must outlast a claimed job. */
enum spare_answer spare_claim(struct job *job, const struct claim_request *request,
			      struct error *err);
