/* What the log keeps of one output stream: its start as it comes, and its end when it is over. */
#pragma once

#include "events.h"
#include "ring.h"

/* It starts out as zero. */
struct transcript {
	struct ring held; /* not logged yet */
	uint64_t spent_bytes, skipped_bytes;
	uint64_t due_ns; /* or 0 */
};

struct transcript_owner {
	struct events *events;
	uint32_t task;
	const char *stream;
};

void transcript_add(struct transcript *transcript, struct transcript_owner owner,
		    const uint8_t *bytes, size_t size);

/* Logs what is due or, if it IS_LAST, all that it holds, which it then frees. */
void transcript_flush(struct transcript *transcript, struct transcript_owner owner, bool is_last);
