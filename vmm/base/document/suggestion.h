/* Finds the name that a user probably meant, for "did you mean" in an error. */
#pragma once

#include "util.h"

/* `best` is the closest candidate that has been offered, or NULL if none is close enough. */
struct suggestion {
	const char *typed, *best;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
