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

bool job_interrupt(struct sandbox *sandbox, uint64_t grace_ms, struct outcome why)
{
	struct job *job = &sandbox->job;
	struct interruption *interruption = &job->interruption;

	if (!interruption->why.known) {
		if (!has_copies_to_make(sandbox))
			return false;
		uint64_t limit_bytes = job->request->config.copy_limit_bytes;
		uint64_t copy_ms =
			limit_bytes == VMM_UNLIMITED ? 0 : limit_bytes / COPY_BYTES_PER_MS;
		*interruption = (struct interruption){
			why, CLOCK_NEVER,
			clock_after_ms(MIN(grace_ms, UINT32_MAX) + MAX(copy_ms, LEAST_COPY_MS))
		};
		if (grace_ms)
			task_signal(job->task, SIGTERM);
	}
	interruption->kill_ns = MIN(interruption->kill_ns, clock_after_ms(grace_ms));
	job->has_acted = true;
	return !job->outcome.known;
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
