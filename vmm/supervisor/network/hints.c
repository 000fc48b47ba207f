#include "hints.h"

#include <string.h>

#include "clock.h"
#include "reply.h"
#include "text.h"

void hints_add(struct hints *hints, const char *format, ...)
{
	struct hint hint = { .at_ms = clock_wall_ms() }, *oldest = hints->items;
	va_list arguments;

	va_start(arguments, format);
	text_append_safely(hint.text.text, sizeof(hint.text.text), format, arguments);
	va_end(arguments);
	FOR_EACH (old, hints->items) {
		if (strcmp(old->text.text, hint.text.text) == 0) {
			*old = hint;
			return;
		}
		if (old->at_ms < oldest->at_ms)
			oldest = old;
	}
	hints->lost_at_ms = oldest->at_ms;
	*oldest = hint;
}

bool hints_send(const struct hints *hints, uint64_t since_ms, int socket)
{
	FOR_EACH (hint, hints->items)
		if (hint->at_ms >= since_ms)
			reply_text(socket, REPLY_WARNING, 0, "%s", hint->text.text);
	return hints->lost_at_ms < since_ms;
}

const char *hints_quote(const char *rule)
{
	return strpbrk(rule, "[*") ? "'" : "";
}
