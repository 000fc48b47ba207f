/* How a task or a run has ended, in the form of a final reply. */
#pragma once

#include "reply.h"

struct outcome {
	bool known;
	bool show_console; /* The console's last lines may explain it. */
	enum reply_kind kind;
	uint64_t value;
	struct error why;
};

static inline struct outcome outcome_of(enum reply_kind kind, int value, const char *why)
{
	struct outcome outcome = { .known = true, .kind = kind, .value = (uint64_t)value };

	error_set(&outcome.why, 0, "%s", why);
	return outcome;
}

static inline struct outcome outcome_of_error(const struct error *err)
{
	return outcome_of(REPLY_ERROR, err->code ? err->code : VMM_ERROR_HOST, err->text);
}

/* Sets the outcome, unless it is known already. */
static inline void outcome_settle(struct outcome *outcome, struct outcome candidate)
{
	if (!outcome->known)
		*outcome = candidate;
}
