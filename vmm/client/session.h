/* A supervisor process, and our connection to it. */
#pragma once

#include <signal.h>

#include "supervisor_protocol.h"

struct session {
	int socket, pidfd;
	struct report report; /* the latest */
};

/* Starts a supervisor and gives it its first order. Close the session even if this fails. */
int session_open(struct session *session, enum order_kind kind, const int *fds, size_t fd_count,
		 struct vmm_error *error);

/* Waits for the next report. One of an error, and the supervisor's death, are failures. */
int session_receive(struct session *session, struct vmm_error *error);

/* Hangs up, and waits for the supervisor. If the caller has reaped it, the status is all zero. */
siginfo_t session_end(struct session *session);

/* Ends the session too. */
void session_close(struct session *session);

/* Fills ERROR, if there is one, and returns -1. */
int session_fail(struct vmm_error *error, enum vmm_error_code code, const char *text);
