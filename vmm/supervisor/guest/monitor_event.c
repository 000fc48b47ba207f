#include "monitor_event.h"

#include <string.h>

#include "fd.h"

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

struct traffic monitor_event_read_traffic(int fd)
{
	struct traffic traffic = { 0 };

	fd_read_at(fd, &traffic, sizeof(traffic), 0);
	FOR_EACH (cause, traffic.write_errors)
		*cause = strerrordesc_np(*cause) ? *cause : EIO;
	return traffic;
}
