/*
 * Has the agent compare its time of day with the host's: once a minute, for drift and for NTP's
 * slewing, and at once when the host's clock is set or the host resumes. wire.h has the exchange.
 */
#pragma once

#include "link.h"

struct time_sync {
	int changes; /* A timerfd that never expires, but is cancelled by each such jump. */
	bool has_change;
	uint64_t next_ns;
	enum {
		TIME_SYNC_UNSUPPORTED, /* by the agent, or it has not said yet */
		TIME_SYNC_IDLE,
		TIME_SYNC_AWAITS_QUERY,
		TIME_SYNC_OWES_TIME,
	} state;
	uint64_t query; /* The value that the answer must repeat. */
};

int time_sync_open(struct time_sync *sync, struct error *err);

/* Starts anew, for another guest. */
void time_sync_begin(struct time_sync *sync);

/* Each takes the header of the agent's frame. A query that was not asked for is ignored. */
void time_sync_accept_greeting(struct time_sync *sync, const struct wire_header *hello);
void time_sync_accept_query(struct time_sync *sync, const struct wire_header *query);

/* These two are for a link on which the agent has greeted us. */
void time_sync_watch(struct time_sync *sync, struct pollset *set);
void time_sync_send(struct time_sync *sync, struct link *link);
