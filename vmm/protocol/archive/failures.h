/* The entries that a copy could not deliver, gathered into one error. It starts out as zero. */
#pragma once

#include "error.h"

struct failures {
	uint64_t count, unlisted;
	struct error first;
	char list[400]; /* an agent's error is cut at 512 bytes */
};

/* WHY names the entry and the cause. False if the list had no room for it. */
bool failures_add(struct failures *failures, const struct error *why);

/* Fails if there were any, with the code of the first. */
int failures_check(const struct failures *failures, struct error *err);
