/*
 * TCP flows. Each joins a connection with the guest (tcp.h) to a Unix stream socket, and passes on
 * bytes, FINs and resets (reset_flag.h) in both directions.
 */
#pragma once

#include "flows.h"

/* Handles a segment from the guest. That may end its flow. */
void streams_receive(const struct packet *segment);

/* The supervisor has replied to the guest's SYN, with a socket or with none. */
void streams_answer(struct flow *flow);

/* Opens an inbound flow, which has its socket. */
void streams_connect(struct flow *flow);

void streams_watch(struct pollset *set);

/* Call it last in a turn, since it sends the segments that the functions above have made due. */
void streams_pump(void);
