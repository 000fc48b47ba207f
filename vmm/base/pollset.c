#include "pollset.h"

#include <assert.h>

#include "clock.h"

void pollset_clear(struct pollset *set)
{
	set->count = 0;
	set->deadline_ns = CLOCK_NEVER;
}

void pollset_add(struct pollset *set, int fd, short events, bool *ready)
{
	*ready = false;
	if (fd < 0)
		return;
	assert(set->count < POLLSET_MAX);
	set->fds[set->count] = (struct pollfd){ .fd = fd, .events = events };
	set->flags[set->count++] = ready;
}

void pollset_add_deadline(struct pollset *set, uint64_t deadline_ns)
{
	set->deadline_ns = MIN(set->deadline_ns, deadline_ns);
}

void pollset_wait(struct pollset *set)
{
	struct timespec delay, *timeout = NULL;

	if (set->deadline_ns != CLOCK_NEVER) {
		uint64_t left = clock_left_ns(set->deadline_ns);

		delay = (struct timespec){ (time_t)(left / NS_PER_S), (long)(left % NS_PER_S) };
		timeout = &delay;
	}
	if (ppoll(set->fds, set->count, timeout, NULL) <= 0)
		return;
	for (size_t i = 0; i < set->count; i++)
		*set->flags[i] = set->fds[i].revents != 0;
}
