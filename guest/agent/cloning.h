/* The agent's end of the exchanges around a snapshot, which wire.h describes. */
#pragma once

#include "link.h"

/* False if the frame is about something else. */
bool cloning_accept(const struct wire_frame *frame);

void cloning_pump(struct link *link);

/* The link has a new connection, perhaps from a clone's supervisor. Programs stay frozen. */
void cloning_drop_replies(void);
