/*
 * TCP flows. libslirp implements the protocol (engine.h). This file keeps from it every segment
 * that does not belong to a granted flow, and bounds what a guest can make it hold.
 */
#pragma once

#include "flows.h"
#include "nic.h"

void tcp_receive(const struct nic_frame *frame);

/* An outbound flow has just got its socket. */
void tcp_grant(struct flow *flow);

void tcp_pump(void);

/* The guest has gone. If it had closed the flow, what is left is still delivered. */
void tcp_abandon(struct flow *flow);
