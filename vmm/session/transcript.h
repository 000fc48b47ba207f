/* What the log keeps of one output stream: its start as it comes, and its end when it is over. */
#pragma once

#include "ring.h"

/* All but the first two members start out as zero. */
struct transcript {
	uint32_t task;
	bool is_stderr;
	struct ring held; /* What has not been reported yet. */
	uint64_t spent_bytes, skipped_bytes;
	uint64_t due_ns; /* When to report that, or 0. */
};

void transcript_add(struct transcript *transcript, const uint8_t *bytes, size_t size);

/* Reports what is due or, if it IS_LAST, all that it holds, which it then frees. */
void transcript_flush(struct transcript *transcript, bool is_last);
