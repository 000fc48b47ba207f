/* What a machine is planned from. */
#pragma once

#include "checkpoint.h"

struct plan {
	const struct record *record;
	int directory;	    /* the sandbox's */
	bool is_persistent; /* so its root's layer is kept there */
	bool has_agent;
	const struct iovec *brief;	/* for a guest that has a gateway, or NULL */
	const struct checkpoint *saved; /* that it starts from, or NULL */
};

static inline bool plan_is_warm(const struct plan *plan)
{
	return plan->saved && !plan->saved->disk_only;
}
