/* The jail of a gateway process, which is the same for the stack and the proxy. */
#pragma once

#include "gateway_protocol.h"
#include "jail_child.h"

/* Enters the jail. *FD is the descriptor that the process starts with, or -1. */
int gateway_enter_jail(int *fd, struct error *err);
