/*
 * A sandbox is busy while a caller waits for a command, a TCP flow is open, or the guest sends
 * frames or uses the CPU. A command in the background does not count by itself, as it may be a
 * server.
 */
#include "sandbox.h"

#define LEAST_PERIOD_MS 500 /* CPU time comes in steps of 10 ms */
#define LONGEST_PERIOD_MS 5000
#define BUSY_PERCENT 5 /* of one CPU */

static bool is_watched(const struct sandbox *sandbox)
{
	const struct record *record = &sandbox->record;

	return record->config.idle_ms && record->is_persistent &&
	       record->state == VMM_STATE_RUNNING && !saving_is_on(&sandbox->saving);
}

static uint64_t next_sample_ns(const struct sandbox *sandbox)
{
	uint64_t period_ms =
		MIN(MAX(sandbox->record.config.idle_ms / 2, LEAST_PERIOD_MS), LONGEST_PERIOD_MS);

	return sandbox->idle.sampled_ns + period_ms * NS_PER_MS;
}

void idle_watch(const struct sandbox *sandbox, struct pollset *set)
{
	if (is_watched(sandbox))
		pollset_add_deadline(set, next_sample_ns(sandbox));
}

static bool is_in_use(struct sandbox *sandbox)
{
	FOR_EACH_IN (client, &sandbox->clients)
		if (client->task)
			return true;
	FOR_EACH_IN (flow, &sandbox->network.flows)
		if (flow->protocol == IPPROTO_TCP)
			return true;
	return false;
}

void idle_pump(struct sandbox *sandbox)
{
	struct idle *idle = &sandbox->idle;
	struct vmm_stats stats;
	struct error err;

	if (!is_watched(sandbox)) {
		*idle = (struct idle){ 0 };
		return;
	}
	uint64_t now_ns = clock_now_ns();
	if (!idle->since_ns || is_in_use(sandbox))
		idle->since_ns = now_ns;
	if (now_ns < next_sample_ns(sandbox))
		return;
	guest_measure(sandbox->guest, &stats);
	if (stats.net_sent_bytes != idle->sent_bytes ||
	    (stats.cpu_ms - idle->cpu_ms) * NS_PER_MS >
		    (now_ns - idle->sampled_ns) / 100 * BUSY_PERCENT)
		idle->since_ns = now_ns;
	*idle = (struct idle){ idle->since_ns, now_ns, stats.cpu_ms, stats.net_sent_bytes };
	if ((now_ns - idle->since_ns) / NS_PER_MS < sandbox->record.config.idle_ms ||
	    saving_begin(sandbox, NULL, &err) == 0)
		return;
	events_record_reason(&sandbox->events, EVENT_SAVE_FAILED, err.text);
	idle->since_ns = now_ns;
}
