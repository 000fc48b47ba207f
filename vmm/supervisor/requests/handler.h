/* What the handlers of requests have in common. dispatch.c has their table. */
#pragma once

#include "job.h"

struct call {
	struct sandbox *sandbox;
	struct job *job;
	struct client *client;
};

/*
 * BODY is the struct of the request's type, and a handler may take its descriptors. If it fails,
 * the client gets the error. If it has set what the client waits for, replies.c sends the final
 * reply later. With WAIT_TURN, it is called again. Otherwise the client is told of success.
 */
typedef int handler_fn(struct call call, void *body, struct error *err);

/* For a step that returns 1, or 0 to be tried again later, or -1. */
static inline int handler_wait_for(struct call call, int result, enum client_wait wait)
{
	call.client->wait = result ? wait : WAIT_TURN;
	return MIN(result, 0);
}
