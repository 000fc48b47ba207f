/* Starts the gateway's two jailed processes, and sends to them. */
#pragma once

#include "gateway_protocol.h"
#include "jail_parent.h"

extern const struct jail_program gateway_stack, gateway_proxy;

/* FD, which may be -1, goes with the first message. */
int gateway_start(struct jail *half, const struct jail_program *program, bool strict, int fd,
		  struct error *err);

/* Takes the descriptors, which may be -1. */
void gateway_send(struct jail *half, struct gateway_message message, int first, int second);
