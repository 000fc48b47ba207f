/*
 * Decides where a flow from the guest may go, and connects it. A name is resolved once. Each of its
 * addresses is then judged by the policy, and dialed only if it passes.
 */
#pragma once

#include "flows.h"
#include "names.h"

struct egress {
	const struct vmm_config *options;
	const struct network_config *config;
	struct flows *flows;
	struct names *names;
};

void egress_begin(struct egress *egress, const struct stack_connect *request);

void egress_watch(struct egress *egress, struct pollset *set);
void egress_pump(struct egress *egress, bool has_new_names);

/* Whether an outbound flow, or a peer's, may go on now that the configuration has replaced OLD. */
bool egress_may_stay(const struct egress *egress, const struct flow *flow,
		     const struct network_config *old);
