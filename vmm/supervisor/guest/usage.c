#include "usage.h"

#include "disks.h"

#define FIRST_PERIOD_MS 1000
#define PERIOD_STEP_MS 50
#define BUSY_PERCENT 5 /* Of one CPU. */

static bool is_watched(const struct guest *guest)
{
	return guest && guest->monitor.ready && guest->monitor.jail.is_running;
}

static uint64_t traffic_of(const struct vmm_stats *stats)
{
	return stats->disk_read_bytes + stats->disk_written_bytes + stats->net_received_bytes +
	       stats->net_sent_bytes;
}

static uint64_t next_sample_ns(const struct usage *usage, const struct guest *guest)
{
	return MAX(usage->sampled_ns, guest->started_ns) +
	       (FIRST_PERIOD_MS + usage->count * PERIOD_STEP_MS) * NS_PER_MS;
}

void usage_watch(const struct usage *usage, const struct guest *guest, bool has_clients,
		 struct pollset *set)
{
	if (is_watched(guest) && (!usage->is_idle || has_clients))
		pollset_add_deadline(set, next_sample_ns(usage, guest));
}

bool usage_is_due(const struct usage *usage, const struct guest *guest, bool is_last)
{
	return is_watched(guest) && (is_last || clock_now_ns() >= next_sample_ns(usage, guest));
}

void usage_measure(const struct record *record, int directory, struct guest *guest,
		   struct vmm_stats *stats)
{
	*stats = (struct vmm_stats){ 0 };
	if (guest)
		guest_measure(guest, stats);
	stats->disk_bytes =
		disks_measure(record, directory, guest ? guest->config.fds[MONITOR_FD_LAYERS] : -1);
}

void usage_sample(struct usage *usage, struct guest *guest, int directory, bool is_last)
{
	uint64_t now_ns = clock_now_ns();
	struct vmm_stats stats;

	usage_measure(guest->record, directory, guest, &stats);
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
	events_record(guest->events, EVENT_USAGE, details, NULL);
	usage->count++;
}
