/* UDP flows. Each has a SOCK_SEQPACKET socket, with one message for each non-empty datagram. */
#pragma once

#include "flows.h"
#include "pollset.h"

void udp_receive(const struct packet *packet);

/* The flow has just got its socket. */
void udp_grant(struct flow *flow);

void udp_watch(struct pollset *set);
void udp_pump(void);
