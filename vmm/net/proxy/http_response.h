/* Writes a server's HTTP response anew for the guest, with the values of secrets masked. */
#pragma once

#include "http_exchange.h"

/* Handles an event of the response's reader. BODY goes with HTTP1_BODY. */
int response_forward(struct http *http, enum http1_event event, struct iovec body,
		     struct error *err);
