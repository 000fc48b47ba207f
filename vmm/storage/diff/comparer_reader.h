/*
 * Reads what the comparer sends. No other unjailed code does. The comparer words each change, but
 * whatever it sends, no control character reaches a terminal and the size of the diff is bounded.
 */
#pragma once

#include "output.h"

/*
 * Takes a MESSAGE that has SIZE bytes of text. Returns 1 if more will come, or 0 with the SUMMARY.
 * After a failure with VMM_ERROR_GUEST, the output can still be closed.
 */
int comparer_read(struct output *output, const struct comparer_message *message, size_t size,
		  struct comparer_summary *summary, struct error *err);
