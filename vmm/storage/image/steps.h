/* Carries out a definition's steps in a sandbox. */
#pragma once

#include "definition.h"
#include "vmm.h"

struct workshop {
	struct vmm_sandbox *sandbox;
	const char *directory; /* its directory on the host, which is removed with it */
	uint64_t deadline_ns;
	bool has_network;
};

/* An error starts with the path and the line. */
int steps_take(const struct workshop *workshop, const struct definition *definition,
	       struct error *err);
