#include "report.h"

#include <stdarg.h>
#include <string.h>

#include "clock.h"
#include "message.h"
#include "text.h"

void report_send(const struct report *message)
{
	message_send(SUPERVISOR_CLIENT_FD, message,
		     offsetof(struct report, text) + strlen(message->text) + 1, NULL, 0);
}

__attribute__((format(printf, 2, 0))) static void finish(struct report *message, const char *format,
							 va_list arguments)
{
	char raw[2 * KIB];

	vsnprintf(raw, sizeof(raw), format, arguments);
	text_append_escaped(message->text, sizeof(message->text), raw, strlen(raw));
	report_send(message);
}

void report(enum report_kind kind, uint64_t value, const char *format, ...)
{
	struct report message = { .kind = kind, .value = value };
	va_list arguments;

	va_start(arguments, format);
	finish(&message, format, arguments);
	va_end(arguments);
}

void report_finding(const char *subject, enum vmm_verdict verdict, const char *format, ...)
{
	struct report message = { .kind = REPORT_FINDING, .value = verdict };
	va_list arguments;

	text_append(message.text, sizeof(message.text), "%s\t", subject);
	va_start(arguments, format);
	finish(&message, format, arguments);
	va_end(arguments);
}

void report_timing(const char *name)
{
	report(REPORT_TIMING, clock_now_ns(), "%s", name);
}
