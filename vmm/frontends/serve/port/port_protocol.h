/*
 * The messages between vmm-serve and vmm-port, the jailed program that parses the HTTP responses
 * of a guest's ports. Each request brings the pipe that one response will come from.
 */
#pragma once

#include "util.h"

#define PORT_MAX_HEAD_BYTES (32 * KIB)
#define PORT_NO_LENGTH UINT64_MAX

struct port_request {
	bool is_head; /* The method is HEAD, so the response has no body. */
};

enum port_kind {
	PORT_HEAD, /* `data` has each header's name and value, each with a NUL after it. */
	PORT_BODY, /* `data` is a piece of the body, or after a 101 of the raw stream. */
	PORT_EOF,  /* The pipe has ended. PORT_END or a failure follows. */
	PORT_END,  /* The response is complete. */
};

/* Only the used part of `data` is sent. */
struct port_message {
	uint32_t kind;
	uint32_t status; /* for PORT_HEAD */
	uint64_t length; /* for PORT_HEAD: that of the body */
	char data[64 * KIB];
};

#define PORT_MESSAGE_BYTES(data_bytes) (offsetof(struct port_message, data) + (data_bytes))
