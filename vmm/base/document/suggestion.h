#pragma once

#include "util.h"

/* The candidate most like what was typed, if any is like it at all. */
struct suggestion {
	const char *typed, *best;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
