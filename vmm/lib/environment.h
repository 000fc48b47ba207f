/*
 * Selects the caller's variables that a supervisor needs. They travel in the request, because
 * another caller may have started that supervisor.
 */
#pragma once

#include "config.h"

#define ENVIRONMENT_MAX 128

struct environment {
	const char *items[ENVIRONMENT_MAX + 1];
};

/*
 * Returns what a request for these OPTIONS needs as its host_environment, or NULL. If they ask for
 * a gateway, that is the host's variables and the secrets' values, from GIVEN or else from our own
 * environment. The list is stored in SELECTED.
 */
const char *const *environment_select(const struct vmm_config *options, const char *const *given,
				      struct environment *selected);
