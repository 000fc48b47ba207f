/* Starts the gateway's two jailed processes, and sends to them. */
#pragma once

#include "gateway_protocol.h"
#include "jail_parent.h"

extern const struct jail_program gateway_stack, gateway_relay;

/* FD, which may be -1, goes with the first message. */
int half_start(struct jail *half, const struct jail_program *program, bool strict, int fd,
	       struct error *err);

/* Takes the descriptors, which may be -1. */
void half_send(struct jail *half, struct gateway_message message, int first, int second);
