/* Replaces the audit log. A guest's text must be JSON, and must not pass as the host's. */
#include "events.h"
#include "fuzz.h"

__typeof__(events_record) __wrap_events_record;
__typeof__(events_record_limit) __wrap_events_record_limit;
__typeof__(events_have_room) __wrap_events_have_room;

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int __wrap_events_record(struct events *log, enum event event, json_t *details, struct error *err)
{
	AUTO_FREE char *text = json_dumps(details, JSON_SAFELY);

	HOLDS(!details || (text && !strpbrk(text, "\n\x1b")));
	HOLDS(event == EVENT_OUTPUT || event == EVENT_CONSOLE || event == EVENT_PROGRAM ||
	      event == EVENT_STRAIN || event == EVENT_NO_NETWORK || event == EVENT_EXIT ||
	      event == EVENT_SIGNAL);
	json_decref(details);
	return 0;
}

void __wrap_events_record_limit(struct events *log, const char *limit, json_t *task)
{
	json_decref(task);
}

bool __wrap_events_have_room(struct events *log, enum event event)
{
	return true;
}

/* NOLINTEND(misc-unused-parameters) */
