/*
 * Limits how fast the network's events are logged, since a guest can cause any number. An event is
 * logged while the budget lasts, and otherwise only counted. Allowed events have their own budget,
 * so that a flood of refusals cannot hide them.
 */
#pragma once

#include "events.h"
#include "pollset.h"

struct rate_limiter {
	struct events *events;
	uint64_t paid_until_ns[2];
	bool has_failed;   /* The last write failed, so no event may pass with only a count. */
	json_t *floods[2]; /* The counts, keyed by the JSON text of what each one counts. */
	uint64_t flush_ns; /* When the counts are due, or 0 if there are none. */
};

/* Whether the next event may be logged. */
bool rate_limiter_admit(struct rate_limiter *limiter, bool is_allowed);

/* Both take DETAILS. The first is for an event that has been admitted. */
int rate_limiter_log(struct rate_limiter *limiter, enum event event, json_t *details,
		     struct error *err);
void rate_limiter_count(struct rate_limiter *limiter, enum event event, json_t *details);

/* Logs or counts an event that allows nothing, and so needs no result. Takes DETAILS. */
void rate_limiter_note(struct rate_limiter *limiter, enum event event, json_t *details);

void rate_limiter_watch(const struct rate_limiter *limiter, struct pollset *set);

/* Logs the counts when they are due. Once the log is full, they wait for the call with IS_LAST. */
void rate_limiter_flush(struct rate_limiter *limiter, bool is_last);
