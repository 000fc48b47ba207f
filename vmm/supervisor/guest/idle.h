/* Tells when a guest has been idle for as long as its sandbox's options allow. */
#pragma once

#include "guest.h"

struct idle {
	uint64_t since_ns; /* When it was last busy, or 0 while it is not being watched. */
	uint64_t sampled_ns, cpu_ms, sent_bytes;
};

/* Stops watching, until idle_has_lasted() is called again. */
static inline void idle_reset(struct idle *idle)
{
	*idle = (struct idle){ 0 };
}

void idle_watch(const struct idle *idle, const struct guest *guest, struct pollset *set);

/*
 * A guest is busy while it IS_IN_USE, sends frames or uses the CPU. Once this has returned true,
 * the time starts again.
 */
bool idle_has_lasted(struct idle *idle, struct guest *guest, bool is_in_use);
