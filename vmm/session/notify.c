#include "notify.h"

#include "jail_child.h"

void notify(enum session_event_kind kind, uint32_t id, const void *body, size_t size)
{
	static struct session_event event;

	event.kind = kind;
	event.id = id;
	if (size)
		memcpy((char *)&event + SESSION_EVENT_HEADER_BYTES, body, size);
	jail_write(&event, SESSION_EVENT_HEADER_BYTES + size);
}
