/* Carries out a definition's steps in a sandbox. */
#pragma once

#include "definition.h"
#include "vmm.h"

struct step_context {
	struct vmm_sandbox *sandbox;
	const char *directory; /* its directory on the host, which is removed with it */
	uint64_t deadline_ns;
	bool has_network;
};

/* An error starts with the path and the line. */
int steps_run(const struct step_context *context, const struct definition *definition,
	      struct error *err);
