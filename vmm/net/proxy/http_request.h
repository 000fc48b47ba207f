/* Checks a guest's HTTP request, and writes it anew for the server, with any secrets put in. */
#pragma once

#include "http_exchange.h"

/* Handles an event of the request's reader. BODY goes with HTTP1_BODY. */
int request_forward(struct http *http, enum http1_event event, struct iovec body,
		    struct error *err);
