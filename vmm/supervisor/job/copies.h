/* The paths of a job's --copy-in and --copy-out. */
#pragma once

#include "supervisor_protocol.h"

struct copies {
	const char *const *in, *const *out; /* those that have not begun */
	char **places; /* where each of those out led before the guest had a say */
};

/* A mistake in a path on the host should not cost a boot, let alone a whole run. */
int copies_prepare(struct copies *copies, const struct vmm_config *config, struct error *err);

static inline bool copies_remain(const char *const *list)
{
	return list && *list;
}

/* Takes the next of this kind. COPY points into *TEXT, which is to be freed. */
int copies_take(struct copies *copies, enum order_kind kind, struct vmm_copy *copy, char **text,
		struct error *err);
