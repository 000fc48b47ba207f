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
 * A question with no type asks for addresses, and gets an answer. One with a type of DNS record
 * comes with a socket, and the name server's response, if there is one, is sent there instead.
 */
struct resolver_question {
	char name[NAME_BYTES];
	uint16_t type;
};

struct resolver_answer {
	char name[NAME_BYTES];
	struct resolution found;
};
