#include "rate_limiter.h"

#include "clock.h"

#define BURST 2000
#define INTERVAL_NS (50 * NS_PER_MS)
#define FLUSH_MS 1000
/* Beyond so many rows, events are counted only by their kind and verdict. */
#define MAX_ROWS 16

bool rate_limiter_admit(struct rate_limiter *limiter, bool is_allowed)
{
	uint64_t now_ns = clock_now_ns(), *paid_ns = &limiter->paid_until_ns[is_allowed];

	if (limiter->has_failed)
		return true;
	*paid_ns = MAX(*paid_ns, now_ns);
	if (*paid_ns - now_ns >= BURST * INTERVAL_NS ||
	    !events_have_room(limiter->events, EVENT_FLOW))
		return false;
	*paid_ns += INTERVAL_NS;
	return true;
}

int rate_limiter_log(struct rate_limiter *limiter, enum event event, json_t *details,
		     struct error *err)
{
	if (events_have_room(limiter->events, EVENT_FLOW)) {
		limiter->has_failed = events_record(limiter->events, event, details, err) < 0;
		return limiter->has_failed ? -1 : 0;
	}
	if (event != EVENT_CONNECT)
		rate_limiter_count(limiter, event, json_incref(details));
	json_decref(details);
	return 0;
}

static json_t *find_row(json_t *rows, enum event event, const json_t *details, size_t key_count)
{
	static const char *const keys[] = { "verdict", "what",	  "direction", "protocol",
					    "name",    "address", "port",      "rule" };
	json_auto_t *row = json_pack("{ss}", "of", events_name(event));

	for (size_t i = 0; i < MIN(key_count, ARRAY_LEN(keys)); i++)
		json_object_set(row, keys[i], json_object_get(details, keys[i]));
	AUTO_FREE char *text = json_dumps(row, JSON_COMPACT);
	if (text && !json_object_get(rows, text) &&
	    (json_object_size(rows) < MAX_ROWS || key_count < ARRAY_LEN(keys)))
		json_object_set(rows, text, row);
	return text ? json_object_get(rows, text) : NULL;
}

static void add(json_t *row, const char *key, const json_t *more, json_int_t otherwise)
{
	uint64_t sum = (uint64_t)json_integer_value(json_object_get(row, key)) +
		       (uint64_t)(more ? json_integer_value(more) : otherwise);

	if (more || otherwise)
		json_object_set_new(row, key, json_count(sum));
}

void rate_limiter_count(struct rate_limiter *limiter, enum event event, json_t *details)
{
	const char *verdict = json_string_value(json_object_get(details, "verdict"));
	json_t **rows = &limiter->floods[strcmp(verdict ?: "", "allowed") == 0];

	*rows = *rows ?: json_object();
	limiter->flush_ns = limiter->flush_ns ?: clock_after_ms(FLUSH_MS);
	json_t *row =
		find_row(*rows, event, details, SIZE_MAX) ?: find_row(*rows, event, details, 2);
	add(row, "count", json_object_get(details, "count"), 1);
	add(row, "sent_bytes", json_object_get(details, "sent_bytes"), 0);
	add(row, "received_bytes", json_object_get(details, "received_bytes"), 0);
	json_decref(details);
}

void rate_limiter_note(struct rate_limiter *limiter, enum event event, json_t *details)
{
	if (rate_limiter_admit(limiter, false))
		rate_limiter_log(limiter, event, details, NULL);
	else
		rate_limiter_count(limiter, event, details);
}

void rate_limiter_watch(const struct rate_limiter *limiter, struct pollset *set)
{
	if (limiter->flush_ns && events_have_room(limiter->events, EVENT_FLOW))
		pollset_add_deadline(set, limiter->flush_ns);
}

void rate_limiter_flush(struct rate_limiter *limiter, bool is_last)
{
	if (!limiter->flush_ns || (!is_last && (clock_now_ns() < limiter->flush_ns ||
						!events_have_room(limiter->events, EVENT_FLOW))))
		return;
	limiter->flush_ns = 0;
	FOR_EACH (rows, limiter->floods) {
		for (void *row; (row = json_object_iter(*rows));) {
			limiter->has_failed =
				events_record(limiter->events, EVENT_FLOOD,
					      json_incref(json_object_iter_value(row)), NULL) < 0;
			if (limiter->has_failed) {
				limiter->flush_ns = clock_after_ms(FLUSH_MS);
				return;
			}
			json_object_del(*rows, json_object_iter_key(row));
		}
	}
}
