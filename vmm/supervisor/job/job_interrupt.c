/* A run that is ended early still makes its --copy-out, with no network and a fixed deadline. */
#include <signal.h>

#include "sandbox.h"

#define LEAST_COPY_MS 60000
#define DELIVERY_MS 10000 /* the last of that, in which a copy that is cut delivers what it has */
#define COPY_BYTES_PER_MS (64 * KIB) /* for a --copy-limit that needs longer than that */

static bool has_copies_to_make(const struct sandbox *sandbox)
{
	const struct job *job = &sandbox->job;

	return job->task && job->task->sent && !job->outcome.known && sandbox->goal == GOAL_RUN &&
	       sandbox->guest && !sandbox->guest->end &&
	       (copies_remain(job->copies.out) || job->copier.socket >= 0);
}

static uint64_t time_for_copies_ms(const struct job *job)
{
	uint64_t limit_bytes = job->request->config.copy_limit_bytes;
	uint64_t copy_ms = limit_bytes == VMM_UNLIMITED ? 0 : limit_bytes / COPY_BYTES_PER_MS;

	return MAX(MIN(copy_ms, UINT32_MAX), LEAST_COPY_MS);
}

bool job_interrupt(struct sandbox *sandbox, uint64_t grace_ms, struct outcome why)
{
	struct job *job = &sandbox->job;
	struct interruption *interruption = &job->interruption;

	if (!interruption->why.known) {
		if (!has_copies_to_make(sandbox))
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
	job->has_acted = true;
	return !job->outcome.known;
}

bool job_is_past_grace(const struct job *job)
{
	const struct interruption *interruption = &job->interruption;

	return interruption->why.known &&
	       (interruption->kill_ns == CLOCK_NEVER || clock_now_ns() >= interruption->kill_ns);
}

void job_enforce_interruption(struct sandbox *sandbox)
{
	struct interruption *interruption = &sandbox->job.interruption;
	bool kills = clock_now_ns() >= interruption->kill_ns;

	if (kills)
		interruption->kill_ns = CLOCK_NEVER;
	if (kills && sandbox->guest)
		guest_plug(sandbox->guest, -1);
	FOR_EACH_IN (task, &sandbox->tasks) {
		if (task->is_copy && !task->doomed)
			task->deadline_ns = MIN(task->deadline_ns, interruption->deadline_ns -
									   DELIVERY_MS * NS_PER_MS);
		else if (!task->is_copy && kills)
			task_interrupt(task, interruption->why);
	}
}
