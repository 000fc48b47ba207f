#include "time_sync.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "clock.h"

int time_sync_open(struct time_sync *sync, struct error *err)
{
	const struct itimerspec never = { .it_value.tv_sec = INT64_MAX };

	sync->changes = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (sync->changes < 0 ||
	    timerfd_settime(sync->changes, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never,
			    NULL) < 0)
		return fail_errno(err, "cannot watch the host's clock");
	return 0;
}

void time_sync_begin(struct time_sync *sync)
{
	*sync = (struct time_sync){ sync->changes, .next_ns = clock_after_ms(WIRE_TIME_PERIOD_MS) };
}

void time_sync_accept_greeting(struct time_sync *sync, const struct wire_header *hello)
{
	/* An exchange may have been lost with the last connection. */
	if (sync->state != TIME_SYNC_UNSUPPORTED)
		sync->next_ns = 0;
	sync->state = hello->offset & WIRE_FOLLOWS_TIME ? TIME_SYNC_IDLE : TIME_SYNC_UNSUPPORTED;
}

void time_sync_accept_query(struct time_sync *sync, const struct wire_header *query)
{
	if (sync->state != TIME_SYNC_AWAITS_QUERY)
		return;
	sync->state = TIME_SYNC_OWES_TIME;
	sync->query = query->offset;
}

void time_sync_watch(struct time_sync *sync, struct pollset *set)
{
	pollset_add(set, sync->state == TIME_SYNC_IDLE ? sync->changes : -1, POLLIN,
		    &sync->has_change);
	/* One that is due already waits for room on the link, which link_watch() sees to. */
	if (sync->state == TIME_SYNC_IDLE && sync->next_ns)
		pollset_add_deadline(set, sync->next_ns);
}

static bool send_time(const struct time_sync *sync, struct link *link)
{
	uint64_t wall_ns = clock_wall_ns();

	return link_send(link, (struct wire_header){ .type = WIRE_TIME, .offset = sync->query },
			 &(struct iovec){ &wall_ns, sizeof(wall_ns) }, 1);
}

void time_sync_send(struct time_sync *sync, struct link *link)
{
	uint64_t ticks;

	if (sync->state == TIME_SYNC_OWES_TIME && send_time(sync, link))
		sync->state = TIME_SYNC_IDLE;
	if ((sync->has_change && read(sync->changes, &ticks, sizeof(ticks)) < 0 &&
	     errno == ECANCELED) ||
	    clock_now_ns() >= sync->next_ns)
		sync->next_ns = 0;
	if (sync->state == TIME_SYNC_IDLE && !sync->next_ns &&
	    link_send_header(link, (struct wire_header){ .type = WIRE_CHECK_TIME })) {
		sync->state = TIME_SYNC_AWAITS_QUERY;
		sync->next_ns = clock_after_ms(WIRE_TIME_PERIOD_MS);
	}
}
