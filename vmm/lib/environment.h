/* What a supervisor needs of its caller's environment. It may be another caller's child. */
#pragma once

#include "supervisor_protocol.h"

#define ENVIRONMENT_MAX 128

struct environment {
	const char *items[ENVIRONMENT_MAX + 1];
};

/*
 * If OPTIONS ask for a gateway, points the request's host_environment at the host's variables and
 * the secrets' values, from there or else from our own environment. Otherwise it gets none.
 */
void environment_lend(struct request *request, const struct vmm_config *options,
		      struct environment *lent);
