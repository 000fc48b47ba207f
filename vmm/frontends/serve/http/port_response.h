/*
 * Checks the messages of vmm-port, which a guest may have taken over. Whatever they say, the client
 * gets one well-formed response, so no guest can add a second one to a connection.
 */
#pragma once

#include "port_protocol.h"

/* It starts as zero, but for `is_head`. */
struct port_response {
	bool is_head, has_ended;
	int status; /* 0 until the head has come */
	uint64_t length, received;
	char headers[PORT_MAX_HEAD_BYTES]; /* whole lines, without the hop-by-hop headers */
};

/* Whether a header is about one connection or its framing, and so is never forwarded. */
bool port_is_hop_header(const char *name);

/* Adds a MESSAGE with DATA_BYTES of data to the response. False if it is invalid or out of turn. */
bool port_response_add(struct port_response *response, const struct port_message *message,
		       size_t data_bytes);
