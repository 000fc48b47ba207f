#include "monitor_event.h"

bool monitor_event_check(struct monitor_event *event, bool is_ready)
{
	event->text[sizeof(event->text) - 1] = '\0';
	for (char *letter = event->text; *letter; letter++)
		if (*letter < ' ' || *letter > '~')
			*letter = '?';
	if (event->kind == MONITOR_STOPPED)
		event->stop = MIN(event->stop, (uint32_t)MONITOR_KVM_ERROR);
	return event->kind <= MONITOR_PAUSED && (event->kind == MONITOR_READY) != is_ready;
}
