/* One request, and the connection on which its replies come. */
#pragma once

#include "api.h"
#include "helper.h"
#include "reply.h"

struct rpc {
	struct helper helper; /* it has a pidfd only while it is a child of ours */
	const char *role;     /* of the peer, for errors */
	struct api_listener listener;
	struct reply reply; /* the latest */
	int attached;	    /* the descriptor that came with it, or -1 */
};

#define AUTO_CLOSE_RPC __attribute__((cleanup(rpc_close)))

void rpc_init(struct rpc *rpc, struct api_listener listener);

/* Starts a helper for the request. */
int rpc_spawn(struct rpc *rpc, const char *helper, struct request request, struct error *err);

/* Has the request accepted by its sandbox's supervisor, and starts that if it is missing. */
int rpc_connect(struct rpc *rpc, struct request request, struct error *err);

/* Waits for the next reply that is no warning. An error, and the peer's death, are failures. */
int rpc_receive(struct rpc *rpc, struct error *err);

/* Waits for the final reply, which must be of success. */
int rpc_finish(struct rpc *rpc, struct error *err);

/* rpc_connect(), and then rpc_finish(). */
int rpc_call(struct rpc *rpc, struct request request, struct error *err);

/* What has come in a file with the final reply, to be freed. NULL on failure. */
char *rpc_read_answer(struct rpc *rpc, size_t *size, struct error *err);

void rpc_close(struct rpc *rpc);
