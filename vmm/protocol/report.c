#include "report.h"

#include <stdarg.h>
#include <string.h>

#include "message.h"
#include "text.h"

int report_send(int socket, const struct report *message, int fd)
{
	return message_send(socket, message,
			    offsetof(struct report, text) + strlen(message->text) + 1, &fd, 1);
}

int report(int socket, enum report_kind kind, uint64_t value, const char *format, ...)
{
	struct report message = { .kind = kind, .value = value };
	char raw[2 * KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_append_escaped(message.text, sizeof(message.text), raw, strlen(raw));
	return report_send(socket, &message, -1);
}

void report_result(int socket, int result, const struct error *err)
{
	if (result >= 0)
		report(socket, REPORT_EXIT, 0, "%s", "");
	else
		report(socket, REPORT_ERROR, err->code ? (uint64_t)err->code : VMM_ERROR_HOST, "%s",
		       err->text);
}
