/* Collects the entries that a copy out of a guest does not deliver, as warnings and one error. */
#pragma once

#include "failures.h"

struct omissions {
	void (*warn)(void *context, const char *text);
	void *context;

	/* These start out as zero. */
	struct failures failures;
	bool is_over_limit;
	uint64_t withheld;
};

/* An entry could not be delivered, which will fail the copy. WHY names it, and has its code. */
void omissions_fail(struct omissions *omissions, const struct error *why);

/* An entry is left out because it is unsafe. That is only a warning. WHY names the entry. */
void omissions_withhold(struct omissions *omissions, const struct error *why);

/* Fails if any entry has failed. */
int omissions_conclude(struct omissions *omissions, struct error *err);
