/* Receives what clients send, and gives each request to its handler when the state allows. */
#pragma once

#include "job.h"

/* Takes REQUEST, which CLIENT has just sent. */
void dispatch_request(struct job *job, struct client *client, struct request request);

/* Receives new requests, and the control messages that follow them. */
void dispatch_receive(struct job *job);

/* Tries again the requests that have had to wait. Returns whether any has been handled now. */
bool dispatch_retry(struct job *job);
