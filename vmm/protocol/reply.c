#include "reply.h"

#include <stdarg.h>
#include <string.h>
#include <sys/pidfd.h>

#include "fd.h"
#include "message.h"
#include "text.h"

int reply_send(int socket, const struct reply *message, int fd)
{
	return message_send(socket, message,
			    offsetof(struct reply, text) + strlen(message->text) + 1, &fd, 1);
}

int reply_text(int socket, enum reply_kind kind, uint64_t value, const char *format, ...)
{
	struct reply message = { .kind = kind, .value = value };
	va_list arguments;

	va_start(arguments, format);
	text_append_safely(message.text, sizeof(message.text), format, arguments);
	va_end(arguments);
	return reply_send(socket, &message, -1);
}

void reply_finding(const char *subject, enum vmm_verdict verdict, const char *format, ...)
{
	struct reply finding = { .kind = REPLY_FINDING, .value = verdict };
	va_list arguments;

	text_append(finding.text, sizeof(finding.text), "%s\t", subject);
	va_start(arguments, format);
	text_append_safely(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	reply_send(HELPER_CLIENT_FD, &finding, -1);
}

void reply_with_pidfd(int socket, enum reply_kind kind, uint64_t value, const char *text)
{
	AUTO_CLOSE int self = pidfd_open(getpid(), 0);
	struct reply message = { .kind = kind, .value = value };

	text_append_escaped(message.text, sizeof(message.text), text, strlen(text));
	reply_send(socket, &message, self);
}

void reply_result(int socket, int result, const struct error *err)
{
	if (result >= 0)
		reply_text(socket, REPLY_EXIT, 0, "%s", "");
	else
		reply_text(socket, REPLY_ERROR, err->code ? (uint64_t)err->code : VMM_ERROR_HOST,
			   "%s", err->text);
}
