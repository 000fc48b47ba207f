/* How either half of the gateway starts, and talks to its supervisor. */
#pragma once

#include "gateway_protocol.h"

/* Hears the first message, and enters the jail. *FD is what it has brought, or -1. */
int half_begin(struct gateway_start *start, int *fd, struct error *err);

int half_seal(struct gateway_start *start, const struct jail_filter *filter, struct error *err);

/* Both wait. The first is false once the supervisor has hung up. */
bool half_hear(struct gateway_message *message, int fds[2]);
void half_tell(const struct gateway_message *message);

/* Returns the status to exit with. */
int half_give_up(const struct error *err);
