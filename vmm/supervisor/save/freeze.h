/* Freezes the root's top layer, and gives the root a new, empty one. */
#pragma once

#include "guest.h"
#include "record_writer.h"

/* GUEST is paused, or NULL. FROZEN is a chain that holds what the frozen layers hold now. */
int freeze_top(struct record_writer *writer, struct guest *guest, const char *frozen,
	       struct error *err);
