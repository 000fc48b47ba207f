#include "idle.h"

#define LEAST_PERIOD_MS 500 /* CPU time comes in steps of 10 ms. */
#define LONGEST_PERIOD_MS 5000
#define BUSY_PERCENT 5 /* Of one CPU. */

static uint64_t next_sample_ns(const struct idle *idle, const struct guest *guest)
{
	uint64_t period_ms =
		MIN(MAX(guest->record->config.idle_ms / 2, LEAST_PERIOD_MS), LONGEST_PERIOD_MS);

	return idle->sampled_ns + period_ms * NS_PER_MS;
}

void idle_watch(const struct idle *idle, const struct guest *guest, struct pollset *set)
{
	if (idle->since_ns)
		pollset_add_deadline(set, next_sample_ns(idle, guest));
}

bool idle_has_lasted(struct idle *idle, struct guest *guest, bool is_in_use)
{
	uint64_t now_ns = clock_now_ns();
	struct vmm_stats stats;

	if (!idle->since_ns || is_in_use)
		idle->since_ns = now_ns;
	if (now_ns < next_sample_ns(idle, guest))
		return false;
	guest_measure(guest, &stats);
	if (stats.net_sent_bytes != idle->sent_bytes ||
	    (stats.cpu_ms - idle->cpu_ms) * NS_PER_MS >
		    (now_ns - idle->sampled_ns) / 100 * BUSY_PERCENT)
		idle->since_ns = now_ns;
	*idle = (struct idle){ idle->since_ns, now_ns, stats.cpu_ms, stats.net_sent_bytes };
	if ((now_ns - idle->since_ns) / NS_PER_MS < guest->record->config.idle_ms)
		return false;
	idle->since_ns = now_ns;
	return true;
}
