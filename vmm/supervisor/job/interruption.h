/* Makes time for the copies out of a run that is ended early. */
#pragma once

#include "job_state.h"

/*
 * Returns true if the job is a run that has copies to make, and which will then remove its sandbox.
 * Its commands are killed after GRACE_MS. Of several calls, the one whose grace ends first counts.
 */
bool interruption_begin(struct job *job, uint64_t grace_ms, struct outcome why);

/* Whether there is one, and the time has come to kill the commands. */
bool interruption_is_past_grace(const struct interruption *interruption);

/* In each turn from then on: kills the commands when it is time, and limits the copies. */
void interruption_enforce(struct job *job);
