/* What a machine is planned from. */
#pragma once

#include "checkpoint.h"

struct plan {
	const struct record *record;
	int directory;	    /* This is the sandbox's directory. */
	bool is_persistent; /* If so, its root's layer is kept in that directory. */
	bool has_agent;
	const struct iovec *network_config; /* This is NULL for a guest that has no gateway. */
	const struct checkpoint *saved;	    /* The guest starts from this, unless it is NULL. */
};

/* Returns whether the guest is restored with its memory, and so does not boot. */
static inline bool plan_is_warm(const struct plan *plan)
{
	return plan->saved && !plan->saved->disk_only;
}
