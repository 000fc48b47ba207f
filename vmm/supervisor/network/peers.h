/*
 * Private networks (--network). One is only a name in the records of its sandboxes. A flow between
 * two of them is a Unix socket between their proxies, and both supervisors must agree to it.
 *
 * OWN is this sandbox's configuration.
 */
#pragma once

#include "flows.h"
#include "names.h"
#include "supervisor_protocol.h"

#define PEERS_RULE "--network" /* The log gives this as the rule that allows a peer. */

/* Looks for a sandbox of this NAME, in any case, on our network. */
bool peers_find(const struct vmm_config *own, const char *name, char peer[HOME_NAME_MAX + 1]);

/* Gives the flow a socket, on which one byte will come if the peer's guest accepts. */
int peers_call(struct flows *flows, struct flow *flow, const struct vmm_config *own,
	       const char *peer, struct error *err);

/* The side that is called checks the request first, and then answers it. */
int peers_check(const struct vmm_config *own, const struct connect_request *request,
		struct error *err);
int peers_answer(struct flows *flows, struct names *names, struct connect_request *request,
		 struct error *err);
