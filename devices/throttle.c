#include "throttle.h"

#include <sys/timerfd.h>

#include "clock.h"

#define TICKS_PER_S 100
#define MAX_SAVED_TICKS 10

static bool pay(struct throttle *throttle, uint64_t bytes)
{
	if (!throttle->bytes_per_s)
		return true;
	if (throttle->balance / TICKS_PER_S < bytes)
		return false;
	throttle->balance -= bytes * TICKS_PER_S;
	return true;
}

static void await_tick(struct throttle *throttle)
{
	if (!throttle->op.busy && !STAILQ_EMPTY(&throttle->waiters))
		io_submit(throttle->io, &throttle->op);
}

static void ticked(struct io_op *op, int result)
{
	struct throttle *throttle = CONTAINER_OF(op, struct throttle, op);

	if (result > 0)
		throttle->balance += MIN(throttle->ticks, MAX_SAVED_TICKS) * throttle->bytes_per_s;
	for (struct throttle_waiter *waiter;
	     (waiter = STAILQ_FIRST(&throttle->waiters)) && pay(throttle, waiter->bytes);) {
		STAILQ_REMOVE_HEAD(&throttle->waiters, link);
		waiter->bytes = 0;
		waiter->resume(waiter);
	}
	await_tick(throttle);
}

int throttle_open(struct throttle *throttle, struct io *io, struct error *err)
{
	const struct timespec tick = { .tv_nsec = NS_PER_S / TICKS_PER_S };
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	if (timer < 0 || timerfd_settime(timer, 0, &(struct itimerspec){ tick, tick }, NULL) < 0)
		return fail_errno(err, "cannot make a timer");
	*throttle = (struct throttle){
		.io = io,
		.iov = { &throttle->ticks, sizeof(throttle->ticks) },
		.op = io_stream_read(timer, &throttle->iov, ticked),
	};
	STAILQ_INIT(&throttle->waiters);
	return 0;
}

bool throttle_admit(struct throttle *throttle, struct throttle_waiter *waiter, uint64_t bytes)
{
	if (!bytes || (STAILQ_EMPTY(&throttle->waiters) && pay(throttle, bytes)))
		return true;
	waiter->bytes = bytes;
	STAILQ_INSERT_TAIL(&throttle->waiters, waiter, link);
	await_tick(throttle);
	return false;
}
