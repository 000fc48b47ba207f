/* Starts the jailed comparer, and passes its messages to comparer_reader.h until a deadline. */
#pragma once

#include "jail_parent.h"
#include "output.h"

struct comparison {
	struct jail jail;
	uint64_t deadline_ns;
	struct comparer_summary summary;
};

/* STREAM is for COMPARER_EXPORT, and otherwise -1. On success, the caller ends the jail. */
int comparison_begin(struct comparison *comparison, const struct output *output, uint64_t format,
		     int stream, struct error *err);

/*
 * Writes all of the comparer's changes to OUTPUT. A hostile disk may make it crash or loop. That is
 * not a failure, but marks the output as partial.
 */
int comparison_follow(struct comparison *comparison, struct output *output, struct error *err);
