/*
 * Starts the gateway's two jailed processes, and sends them commands. gateway_events.h reads them.
 */
#pragma once

#include "gateway_protocol.h"
#include "jail_parent.h"

struct gateway {
	struct jail stack, proxy;
};

/* Both leave the descriptor to the caller. AUTHORITY_FILE is -1 for a proxy that carries flows. */
int gateway_start_stack(struct jail *stack, bool strict, int frames, struct error *err);
int gateway_start_proxy(struct jail *proxy, bool strict, int authority_file, struct error *err);

/* Both take the descriptors, any of which may be -1. FDS may be NULL. */
void gateway_send_to_stack(struct gateway *gateway, struct stack_command command, const int fds[2]);
void gateway_send_to_proxy(struct gateway *gateway, struct proxy_command command, const int fds[3]);
