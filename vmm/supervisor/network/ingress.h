/*
 * The callers of published ports. Each is first offered to the guest's own address. If the guest
 * refuses, its server may listen only on loopback, so the caller is sent to the agent's forwarder.
 */
#pragma once

#include "flows.h"

/* Takes SOCKET, which a published PORT has accepted. */
void ingress_begin(struct flows *flows, struct port_option port, struct address caller, int socket);

void ingress_watch(struct flows *flows, struct pollset *set);
void ingress_pump(struct flows *flows);
