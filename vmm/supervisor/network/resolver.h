/* The messages between a supervisor and its vmm-resolve. */
#pragma once

#include "request.h"
#include "rule.h"

#define RESOLVER "vmm-resolve"
#define RESOLVER_MAX_ADDRESSES 8

/* It only starts the resolver. The messages below follow on the same socket. */
struct resolver_request {
};

static REQUEST_TYPE(resolver_request, 0);

struct resolution {
	uint32_t code; /* a response code of the DNS */
	uint32_t count;
	struct address addresses[RESOLVER_MAX_ADDRESSES];
};

/*
 * It goes there with the name, and comes back with the addresses. One that also has a type and a
 * socket does not come back: the name server's response, if there is one, is sent on that socket.
 */
struct resolver_message {
	char name[NAME_BYTES];
	uint16_t type;
	struct resolution found;
};
