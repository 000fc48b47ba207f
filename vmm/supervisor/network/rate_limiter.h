/*
 * The network's events, of which a guest can cause any number. Each is logged while its budget
 * lasts, and otherwise counted. What is allowed has its own budget, so that a flood of refusals
 * cannot hide it.
 */
#pragma once

#include "events.h"
#include "pollset.h"

struct rate_limiter {
	struct events *events;
	uint64_t paid_until_ns[2];
	bool has_failed;   /* the last write, so nothing may go on with only a count */
	json_t *floods[2]; /* the counts, each under the text of what it counts */
	uint64_t flush_ns; /* 0 if there are none */
};

/* Whether the next event may be logged. */
bool rate_limiter_admit(struct rate_limiter *limiter, bool is_allowed);

/* Both take DETAILS. The first is for an event that has been admitted. */
int rate_limiter_log(struct rate_limiter *limiter, enum event event, json_t *details,
		     struct error *err);
void rate_limiter_count(struct rate_limiter *limiter, enum event event, json_t *details);

/* For an event that allows nothing, and so need not wait for its record. Takes DETAILS. */
void rate_limiter_note(struct rate_limiter *limiter, enum event event, json_t *details);

void rate_limiter_watch(const struct rate_limiter *limiter, struct pollset *set);

/* Logs the counts when they are due. Once the log is full, they wait for the last time. */
void rate_limiter_flush(struct rate_limiter *limiter, bool is_last);
