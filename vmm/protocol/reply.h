/* Sends replies. If the client has gone, or reads none of them, they are dropped. */
#pragma once

#include "supervisor_protocol.h"

/* The text is escaped, so it may hold anybody's words. */
PRINTF_LIKE(4)
int reply_text(int socket, enum reply_kind kind, uint64_t value, const char *format, ...);

/* For `vmm doctor`, from a helper to its client. */
PRINTF_LIKE(3)
void reply_finding(const char *subject, enum vmm_verdict verdict, const char *format, ...);

/* The final reply of a request: success if RESULT is not negative, and otherwise ERR. */
void reply_result(int socket, int result, const struct error *err);

/* A supervisor's word as it leaves. It brings a pidfd, by which the client can wait for that. */
void reply_with_pidfd(int socket, enum reply_kind kind, uint64_t value, const char *text);

/* Sends a reply that the caller has made safe, with FD unless that is -1. */
int reply_send(int socket, const struct reply *message, int fd);

static inline bool reply_is_final(const struct reply *message)
{
	return message->kind <= REPLY_ERROR;
}
