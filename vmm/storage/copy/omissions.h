/* Names what does not arrive, of a copy out of a guest. */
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

/* An entry is kept out because it is not safe, which is no failure. WHY names it. */
void omissions_withhold(struct omissions *omissions, const struct error *why);

/* Fails if any entry has. */
int omissions_conclude(struct omissions *omissions, struct error *err);
