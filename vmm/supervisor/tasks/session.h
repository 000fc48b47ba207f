/*
 * The session process, seen from the supervisor. This file starts it and sends it requests, and
 * ../session_reader.c reads its events. A sandbox has one while it has a guest or tasks in memory.
 */
#pragma once

#include "jail_parent.h"
#include "outcome.h"
#include "session_protocol.h"

#define SESSION_EXECUTABLE "vmm-session"

/* For whatever the session can do without the guest or a client. */
#define SESSION_TIMEOUT_MS 10000

struct session {
	const struct vmm_config *config;
	struct jail jail;
	uint32_t guests, attachments; /* These number them. */

	unsigned unanswered;
	uint64_t answer_deadline_ns;
	struct error refusal; /* Why the last request that was answered has failed, or "". */

	/* Counts the tasks' starts, signals, kills and exits. One during a save wakes the guest. */
	uint64_t task_changes;

	struct outcome failure; /* It is known from the session's end until that is acted on. */
};

/* Does nothing if there is one already. */
int session_start(struct session *session, struct error *err);

/* Kills it. For a session that has nothing more to do. */
void session_end(struct session *session);

/* Kills it, and sets `failure`. */
void session_fail(struct session *session, enum vmm_error_code code, const char *why);

/* Fails it for not having answered in time. */
void session_time_out(struct session *session);

/* Takes the FDS. With no session, the request is dropped. */
void session_send_fds(struct session *session, struct session_request request, const int *fds,
		      size_t fd_count);

static inline void session_send(struct session *session, enum session_request_kind kind,
				uint32_t id, uint64_t value)
{
	session_send_fds(session, (struct session_request){ kind, id, { value } }, NULL, 0);
}

/* Whether the session has answered every request, or has gone. */
static inline bool session_has_answered(const struct session *session)
{
	return !session->unanswered;
}

/* A file in memory that holds these bytes, for a request. The session cannot change it. */
int session_make_input(const void *data, size_t size, struct error *err);

/* An empty file in memory. The session can write to its COPY until the file is sealed. */
int session_make_output(int *copy, struct error *err);
void session_seal(int file);

void session_watch(struct session *session, struct pollset *set);
