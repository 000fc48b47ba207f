/* Samples of what a guest uses, for the log. They grow rarer, so that a day has about 2,000. */
#include "disks.h"
#include "sandbox.h"

#define FIRST_PERIOD_MS 1000
#define PERIOD_STEP_MS 50
#define BUSY_PERCENT 5 /* of one CPU */

static bool is_watched(const struct guest *guest)
{
	return guest && guest->monitor.ready && !guest->monitor.gone;
}

static uint64_t traffic_of(const struct vmm_stats *stats)
{
	return stats->disk_read_bytes + stats->disk_written_bytes + stats->net_received_bytes +
	       stats->net_sent_bytes;
}

static uint64_t next_sample_ns(const struct sandbox *sandbox)
{
	return MAX(sandbox->usage.sampled_ns, sandbox->guest->started_ns) +
	       (FIRST_PERIOD_MS + sandbox->usage.count * PERIOD_STEP_MS) * NS_PER_MS;
}

/* An idle guest is looked at only when something else has woken us. */
void usage_watch(const struct sandbox *sandbox, struct pollset *set)
{
	if (is_watched(sandbox->guest) && (!sandbox->usage.is_idle || sandbox->clients.count))
		pollset_add_deadline(set, next_sample_ns(sandbox));
}

void usage_measure(const struct sandbox *sandbox, struct vmm_stats *stats)
{
	struct guest *guest = sandbox->guest;

	*stats = (struct vmm_stats){ 0 };
	if (guest)
		guest_measure(guest, stats);
	stats->disk_bytes = disks_measure(&sandbox->record, sandbox->directory.fd,
					  guest ? guest->config.fds[MONITOR_FD_LAYERS] : -1);
}

void usage_sample(struct sandbox *sandbox, bool is_last)
{
	struct usage *usage = &sandbox->usage;
	uint64_t now_ns = clock_now_ns();
	struct vmm_stats stats;

	if (!is_watched(sandbox->guest) || (!is_last && now_ns < next_sample_ns(sandbox)))
		return;
	lost_writes_check(&sandbox->lost_writes, sandbox->guest);
	usage_measure(sandbox, &stats);
	bool was_idle = usage->is_idle;
	usage->is_idle = traffic_of(&stats) == usage->traffic_bytes &&
			 (stats.cpu_ms - usage->cpu_ms) * NS_PER_MS <
				 (now_ns - usage->sampled_ns) / 100 * BUSY_PERCENT;
	usage->sampled_ns = now_ns;
	usage->cpu_ms = stats.cpu_ms;
	usage->traffic_bytes = traffic_of(&stats);
	if (was_idle && usage->is_idle && !is_last)
		return;
	json_t *details = json_object();
	for (const struct field *field = stats_fields;
	     field->offset < offsetof(struct vmm_stats, tasks); field++)
		json_object_set_new(
			details, field->name,
			json_count(*(uint64_t *)(void *)((char *)&stats + field->offset)));
	events_record(&sandbox->events, EVENT_USAGE, details, NULL);
	usage->count++;
}
