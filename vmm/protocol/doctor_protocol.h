/* The request that vmm-doctor serves. request.h says how it travels. */
#pragma once

#include "request.h"

extern const struct request_type *const doctor_request_types[];

/* Tries real work on this host, and replies with what it finds. */
struct doctor_request {
	uint64_t can_boot; /* What a supervisor has answered to an examine_host_request. */
};

extern const struct request_type doctor_request_type;
