/* The transport of staging_client.h. It is a file of its own so that tests can replace it. */
#pragma once

#include "staging_protocol.h"

/* Sends a request and waits for the REPLY. The last message has none, and ends the process. */
void staging_exchange(struct staging_request *request, size_t request_bytes,
		      struct staging_reply *reply);
