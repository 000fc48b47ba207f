/* One request, and the connection on which its replies come. */
#pragma once

#include <sys/un.h>

#include "api.h"
#include "helper.h"
#include "reply.h"

struct rpc {
	struct helper helper; /* It has a pidfd only while it is a child of ours. */
	const char *program;  /* Errors call the peer this. */
	struct api_listener listener;
	struct reply reply; /* This is the latest reply. */
	int attached;	    /* This descriptor came with it, or is -1. */
};

#define AUTO_CLOSE_RPC __attribute__((cleanup(rpc_close)))

void rpc_init(struct rpc *rpc, struct api_listener listener);

/* Starts a helper for the request. */
int rpc_spawn(struct rpc *rpc, const char *helper, struct request request, struct error *err);

/* Sends the request to its sandbox's supervisor, started if need be, and waits for acceptance. */
int rpc_connect(struct rpc *rpc, struct request request, struct error *err);

/*
 * Sends a claim to the spare at ADDRESS. Returns 1 once RPC has the REPLY_ACCEPTED of its job, 0 if
 * the spare is not there or has declined, and -1 for an error.
 */
int rpc_offer(struct rpc *rpc, const struct sockaddr_un *address, struct request request,
	      struct error *err);

/* Waits for the next reply that is not a warning. An error, and the peer's death, are failures. */
int rpc_receive(struct rpc *rpc, struct error *err);

/* Waits for the final reply, and fails unless that reports success. */
int rpc_finish(struct rpc *rpc, struct error *err);

/* Does rpc_connect(), and then rpc_finish(). */
int rpc_call(struct rpc *rpc, struct request request, struct error *err);

/* Has a new helper serve a request whose only answer is success or failure. */
int rpc_run_helper(const char *helper, struct request request, struct api_listener listener,
		   struct error *err);

/* Returns the contents of the file that came with the final reply, to be freed, or NULL. */
char *rpc_read_answer(struct rpc *rpc, size_t *size, struct error *err);

void rpc_close(struct rpc *rpc);
