/* The sandboxes that are gone but whose logs are kept, the latest first. */
#include "clock.h"
#include "reply.h"

#define MAX_REMOVED 100

struct removal {
	const char *name;
	uint64_t at_ms;
};

static void add_log(void *times, const struct vmm_log_info *log)
{
	json_object_set_new(times, log->name, json_count(log->written_at_ms));
}

static void drop_existing(void *times, const struct vmm_info *info)
{
	json_object_del(times, info->name);
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct removal *one = left, *other = right;

	return (one->at_ms < other->at_ms) - (one->at_ms > other->at_ms);
}

static json_t *describe(const struct removal *removal)
{
	char time[CLOCK_TEXT_BYTES];

	clock_format(removal->at_ms, time);
	return json_pack("{ss ss}", "sandboxID", removal->name, "removedAt", time);
}

int removed_list(struct call *call, struct error *err)
{
	json_auto_t *times = json_object();
	size_t count = 0;
	const char *name;
	json_t *time;

	if (LIBVMM(err, vmm_logs_list, add_log, times) < 0 ||
	    LIBVMM(err, vmm_list, NULL, drop_existing, times) < 0)
		return -1;
	AUTO_FREE struct removal *removals = calloc(json_object_size(times) + 1, sizeof(*removals));
	if (!removals)
		return fail(err, "out of memory");
	json_object_foreach (times, name, time)
		removals[count++] = (struct removal){ name, (uint64_t)json_integer_value(time) };
	qsort(removals, count, sizeof(*removals), compare_latest_first);
	json_t *latest = json_array();
	for (size_t i = 0; i < MIN(count, MAX_REMOVED); i++)
		json_array_append_new(latest, describe(&removals[i]));
	return reply_json(call, HTTP_STATUS_OK,
			  json_pack("{so so}", "total", json_count(count), "latest", latest), err);
}
