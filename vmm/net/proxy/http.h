/*
 * HTTP/1 between a guest and a server, one exchange at a time. Each message is taken apart and
 * written anew, so that the server cannot find a request in it that was not checked.
 */
#pragma once

#include "http_exchange.h"

/* SECRETS are given only within TLS that we have opened, and WITHHELD then sees the requests. */
void http_open(struct http *http, const struct flow_spec *spec, uint64_t secrets,
	       struct withheld *withheld, struct buffer *to_server, struct buffer *to_guest);

/* Consumes all input, except for a request that must wait for the response to the one before. */
int http_pump(struct http *http, struct buffer *from_guest, struct buffer *from_server,
	      struct error *err);

/* After a failure, sends the guest the reason, if it is waiting for a response. */
void http_explain(struct http *http, const struct error *why);

/* The server has no more to send. GUEST_ENDED_FIRST says that the guest may have caused that. */
int http_end(struct http *http, bool guest_ended_first, struct error *err);

void http_close(struct http *http);
