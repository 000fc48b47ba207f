/*
 * A job is what the caller of vmm_run() or vmm_create() waits for. It boots a new sandbox and
 * copies in. A creation ends there. A run goes on to its command, copies out, and removes the
 * sandbox. If a job fails or its caller leaves, the sandbox is removed too. A fork and an incoming
 * migration are creations, and spare.h says how a job begins in a pool.
 */
#pragma once

#include "job_state.h"

/* JOB must be zero. */
void job_init(struct job *job, struct sandbox *sandbox);

/* Whether the request is one that makes a new sandbox. */
bool job_is_asked_for(struct request request);

/*
 * Claims the sandbox's name, and boots it. The request's strings must outlast the job. If this
 * fails, there is no sandbox. What fails later concludes the job.
 */
int job_begin(struct job *job, struct request request, struct error *err);

/*
 * Has a spare do the job that CLIENT's claim_request asks for, and takes that request. Returns 1,
 * or 0 if the client must go elsewhere, or -1.
 */
int job_claim(struct job *job, struct client *client, struct error *err);

void job_watch(struct job *job, struct pollset *set);
void job_pump(struct job *job);

/* For a control message from the job's caller. */
void job_control(struct job *job, const struct control *control);

/* Ends the job with this outcome, and removes the sandbox. A run first makes its copies. */
void job_end_early(struct job *job, struct outcome outcome);

/*
 * Whatever would end a sandbox goes through these, so that a run makes its copies first. The last
 * does nothing before the time to live has passed.
 */
void job_stop_sandbox(struct job *job, uint64_t grace_ms, const char *why);
void job_remove_sandbox(struct job *job, const char *why);
void job_expire_sandbox(struct job *job);

/* A run that is being ended takes no more tasks but its copies out. */
static inline bool job_is_interrupted(const struct job *job)
{
	return job->interruption.why.known;
}
