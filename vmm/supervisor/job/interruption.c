#include "interruption.h"

#include <signal.h>

#define LEAST_COPY_MS 60000
#define DELIVERY_MS 10000 /* The last of that time, in which a copy delivers what it has got. */
#define COPY_BYTES_PER_MS (64 * KIB) /* A large limit on copies gets more time, at this rate. */

static bool has_copies_to_make(const struct job *job)
{
	return job->phase == JOB_WORKING && job->task && job->task->sent &&
	       state_is_active(job->sandbox->state) && !job->sandbox->guest->end &&
	       copies_are_unfinished(&job->copies);
}

static uint64_t time_for_copies_ms(const struct job *job)
{
	uint64_t limit_bytes = job->spec.config.copy_limit_bytes;
	uint64_t copy_ms = limit_bytes == VMM_UNLIMITED ? 0 : limit_bytes / COPY_BYTES_PER_MS;

	return MAX(MIN(copy_ms, UINT32_MAX), LEAST_COPY_MS);
}

bool interruption_begin(struct job *job, uint64_t grace_ms, struct outcome why)
{
	struct interruption *interruption = &job->interruption;

	if (!interruption->why.known) {
		if (!has_copies_to_make(job))
			return false;
		*interruption = (struct interruption){ why, CLOCK_NEVER, CLOCK_NEVER };
		if (grace_ms)
			task_signal(job->task, SIGTERM);
	}
	grace_ms = MIN(grace_ms, UINT32_MAX);
	uint64_t kill_ns = clock_after_ms(grace_ms);
	uint64_t deadline_ns = clock_after_ms(grace_ms + time_for_copies_ms(job));
	if (deadline_ns < interruption->deadline_ns)
		*interruption = (struct interruption){ why, kill_ns, deadline_ns };
	job->needs_turn = true;
	return job->phase != JOB_CONCLUDED;
}

bool interruption_is_past_grace(const struct interruption *interruption)
{
	return interruption->why.known &&
	       (interruption->kill_ns == CLOCK_NEVER || clock_now_ns() >= interruption->kill_ns);
}

void interruption_enforce(struct job *job)
{
	struct interruption *interruption = &job->interruption;
	struct sandbox *sandbox = job->sandbox;
	uint64_t copies_end_ns = interruption->deadline_ns - DELIVERY_MS * NS_PER_MS;
	bool kills = clock_now_ns() >= interruption->kill_ns;

	if (kills)
		interruption->kill_ns = CLOCK_NEVER;
	if (kills && sandbox->guest)
		guest_isolate(sandbox->guest);
	FOR_EACH_IN (task, &sandbox->tasks) {
		if (task->is_agent_request && !task->killed)
			task->deadline_ns = MIN(task->deadline_ns, copies_end_ns);
		else if (!task->is_agent_request && kills)
			task_interrupt(task, interruption->why);
	}
}
