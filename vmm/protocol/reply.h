/*
 * The replies to a request (request.h). A reply to a client that has gone, or that reads none of
 * them, is dropped. The kinds keep their numbers from one release to the next.
 */
#pragma once

#include "error.h"
#include "vmm.h"

/* A helper's end of its connection: its only descriptor, beside /dev/null as its stdio. */
#define HELPER_CLIENT_FD 3

enum reply_kind {
	/* The final reply is one of these three. */
	REPLY_EXIT, /* The value is the exit status, or 0. It may bring a descriptor. */
	REPLY_TIMEOUT,
	REPLY_ERROR, /* The value is an enum vmm_error_code. */

	REPLY_ELSEWHERE, /* The sandbox has a supervisor already, so ask that one. */
	/* Nothing is done before this is sent. For a new sandbox, the text is its id and name. */
	REPLY_ACCEPTED,
	REPLY_STARTED, /* The value is the task's id. */
	REPLY_WARNING,
	/* The value is an enum vmm_verdict. The text is the subject, a tab and the detail. */
	REPLY_FINDING,
	REPLY_TIMING,	     /* The text names a step, and the value is when that ended. */
	REPLY_CONSOLE,	     /* The text is the last lines of the guest's console. */
	REPLY_OOM_KILLS,     /* The value is their number, and the text is a warning. */
	REPLY_REFUSED_FORKS, /* The same. */
	/* The value is the bytes done. The text is the total, a space and the activity. */
	REPLY_PROGRESS,
	REPLY_OUTPUT,		/* The text is a line from a build's command. */
	REPLY_CONSOLE_ATTACHED, /* The run has no command, so its streams are the console. */
	REPLY_STEP,		/* The value is an enum saving_step. */
};

/* The text of REPLY_STARTED for a copy in, if the agent has WIRE_KEEPS_HOLES. */
#define REPLY_KEEPS_HOLES "keeps holes"

/* Sent only as far as the text's NUL. The text is safe to print. */
struct reply {
	uint64_t kind, value;
	char text[16 * KIB];
};

/* The text is escaped, so it may hold anybody's words. */
PRINTF_LIKE(4)
int reply_text(int socket, enum reply_kind kind, uint64_t value, const char *format, ...);

/* For `vmm doctor`, from a helper to its client. */
PRINTF_LIKE(3)
void reply_finding(const char *subject, enum vmm_verdict verdict, const char *format, ...);

/* The final reply of a request: success if RESULT is not negative, and otherwise ERR. */
void reply_result(int socket, int result, const struct error *err);

/* The final reply of a supervisor that is about to exit. The client waits for that on the pidfd. */
void reply_with_pidfd(int socket, enum reply_kind kind, uint64_t value, const char *text);

/* Sends a reply that the caller has made safe, with FD unless that is -1. */
int reply_send(int socket, const struct reply *message, int fd);

static inline bool reply_is_final(const struct reply *message)
{
	return message->kind <= REPLY_ERROR;
}
