/* How the session sends an event to its supervisor. */
#pragma once

#include <string.h>

#include "session_protocol.h"

/* BODY is the member of session_event that KIND names. The tests link their own version. */
void notify(enum session_event_kind kind, uint32_t id, const void *body, size_t size);

static inline void notify_text(enum session_event_kind kind, uint32_t id, const char *text)
{
	notify(kind, id, text, strlen(text) + 1);
}
