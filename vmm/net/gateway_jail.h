/* How either half of the gateway starts, and talks to its supervisor. */
#pragma once

#include "gateway_protocol.h"
#include "jail_child.h"

/* Enters the jail. *FD is the descriptor that the process starts with, or -1. */
int gateway_enter_jail(int *fd, struct error *err);

/* Both wait. The first is false once the supervisor has hung up. */
bool gateway_receive(struct gateway_message *message, int fds[2]);
void gateway_notify(const struct gateway_message *message);
