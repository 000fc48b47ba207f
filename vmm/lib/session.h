/* One request, and the connection on which its reports come. */
#pragma once

#include "api.h"
#include "helper.h"

struct session {
	struct helper helper; /* it has a pidfd only while it is a child of ours */
	const char *role;     /* of the peer, for errors */
	struct api_listener listener;
	struct report report; /* the latest */
	int attached;	      /* the descriptor that came with it, or -1 */
};

#define AUTO_END __attribute__((cleanup(session_close)))

void session_init(struct session *session, struct api_listener listener);

/* Starts a helper for the request. */
int session_spawn(struct session *session, const char *helper, const struct request *request,
		  const int *fds, struct error *err);

/* Has the request accepted by its sandbox's supervisor, and starts that if it is missing. */
int session_reach(struct session *session, const struct request *request, const int *fds,
		  struct error *err);

/* Waits for the next report that is no warning. An error, and the peer's death, are failures. */
int session_receive(struct session *session, struct error *err);

/* Waits for the last report, which must be of success. */
int session_finish(struct session *session, struct error *err);

/* session_reach(), and then session_finish(). */
int session_ask(struct session *session, const struct request *request, struct error *err);

/* What has come in a file with the last report, to be freed. NULL on failure. */
char *session_read_answer(struct session *session, size_t *size, struct error *err);

void session_close(struct session *session);
