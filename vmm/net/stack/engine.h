/* libslirp, which is used only for TCP and ARP. It keeps the `tcp` state of each flow up to date.
 */
#pragma once

#include "error.h"
#include "flows.h"
#include "pollset.h"

int engine_open(struct error *err);

/* These give it a frame from the guest. That may end any flow. */
void engine_feed(const uint8_t *frame, size_t size);
void engine_feed_arp(const uint8_t *frame, size_t size);

/* In both, libslirp takes the flow's socket. SYN is the guest's. */
void engine_connect(const struct flow *flow, const uint8_t *syn, size_t size);
void engine_accept(const struct flow *flow);

/* Nothing may be fed between these two. */
void engine_watch(struct pollset *set);
void engine_pump(const struct pollset *set);
