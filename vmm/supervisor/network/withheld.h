/*
 * Explains why a flow went without a secret. A server that gets a placeholder only says that the
 * key is wrong, which leaves the user guessing.
 */
#pragma once

#include "flows.h"

/* Logs a sign from the proxy and makes a hint of it, if it concerns one of the secrets. */
void withheld_report(struct flows *flows, struct flow *flow, const struct network_config *config,
		     const struct proxy_withheld *withheld);
