/*
 * A token bucket that limits bytes a second, which any number of devices may share. A request waits
 * until there are tokens for all of it, so a large one gets no burst.
 *
 * The jail has no clock. Time is what a periodic timerfd counts between two reads, and it is read
 * only while a request waits, so an idle throttle wakes nobody.
 */
#pragma once

#include "io.h"

struct throttle_waiter {
	void (*resume)(struct throttle_waiter *waiter);
	uint64_t bytes; /* not 0 while it waits */
	STAILQ_ENTRY(throttle_waiter) link;
};

struct throttle {
	uint64_t bytes_per_s; /* 0 is no limit; it may be changed at any time */
	uint64_t balance;     /* in hundredths of a byte, so that a tick is worth bytes_per_s */
	STAILQ_HEAD(, throttle_waiter) waiters;

	struct io *io;
	struct io_op op;
	struct iovec iov;
	uint64_t ticks;
};

int throttle_open(struct throttle *throttle, struct io *io, struct error *err);

/* Returns true if BYTES may move now. Otherwise WAITER is resumed when they may. */
bool throttle_admit(struct throttle *throttle, struct throttle_waiter *waiter, uint64_t bytes);
