/* Linked into a supervisor, this keeps no log, so that tools/bench can tell what that costs. */
#include "events.h"

/* NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*) */
typeof(events_record) __wrap_events_record;

int __wrap_events_record(struct events *events, enum event event, json_t *details,
			 struct error *err)
{
	(void)events;
	(void)event;
	(void)err;
	json_decref(details);
	return 0;
}
