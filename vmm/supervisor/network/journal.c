#include "journal.h"

#include "clock.h"

#define BURST 2000
#define INTERVAL_NS (50 * NS_PER_MS)
#define FLUSH_MS 1000
#define MAX_ROWS 16 /* past these, only the kind of event and the verdict are told apart */

bool journal_admit(struct journal *journal, bool is_allowed)
{
	uint64_t now_ns = clock_now_ns(), *paid_ns = &journal->paid_until_ns[is_allowed];

	if (journal->has_failed)
		return true;
	*paid_ns = MAX(*paid_ns, now_ns);
	if (*paid_ns - now_ns >= BURST * INTERVAL_NS ||
	    !events_have_room(journal->events, EVENT_FLOW))
		return false;
	*paid_ns += INTERVAL_NS;
	return true;
}

int journal_log(struct journal *journal, enum event event, json_t *details, struct error *err)
{
	if (events_have_room(journal->events, EVENT_FLOW)) {
		journal->has_failed = events_record(journal->events, event, details, err) < 0;
		return journal->has_failed ? -1 : 0;
	}
	if (event != EVENT_CONNECT)
		journal_count(journal, event, json_incref(details));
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

void journal_count(struct journal *journal, enum event event, json_t *details)
{
	const char *verdict = json_string_value(json_object_get(details, "verdict"));
	json_t **rows = &journal->floods[strcmp(verdict ?: "", "allowed") == 0];

	*rows = *rows ?: json_object();
	journal->flush_ns = journal->flush_ns ?: clock_after_ms(FLUSH_MS);
	json_t *row =
		find_row(*rows, event, details, SIZE_MAX) ?: find_row(*rows, event, details, 2);
	add(row, "count", json_object_get(details, "count"), 1);
	add(row, "sent_bytes", json_object_get(details, "sent_bytes"), 0);
	add(row, "received_bytes", json_object_get(details, "received_bytes"), 0);
	json_decref(details);
}

void journal_note(struct journal *journal, enum event event, json_t *details)
{
	if (journal_admit(journal, false))
		journal_log(journal, event, details, NULL);
	else
		journal_count(journal, event, details);
}

void journal_watch(const struct journal *journal, struct pollset *set)
{
	if (journal->flush_ns && events_have_room(journal->events, EVENT_FLOW))
		pollset_add_deadline(set, journal->flush_ns);
}

void journal_flush(struct journal *journal, bool is_last)
{
	if (!journal->flush_ns || (!is_last && (clock_now_ns() < journal->flush_ns ||
						!events_have_room(journal->events, EVENT_FLOW))))
		return;
	journal->flush_ns = 0;
	FOR_EACH (rows, journal->floods) {
		for (void *row; (row = json_object_iter(*rows));) {
			journal->has_failed =
				events_record(journal->events, EVENT_FLOOD,
					      json_incref(json_object_iter_value(row)), NULL) < 0;
			if (journal->has_failed) {
				journal->flush_ns = clock_after_ms(FLUSH_MS);
				return;
			}
			json_object_del(*rows, json_object_iter_key(row));
		}
	}
}
