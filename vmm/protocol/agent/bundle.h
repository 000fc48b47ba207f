/* All the streams of one task, at one end of the link. */
#pragma once

#include "stream.h"

struct bundle {
	struct stream streams[WIRE_STREAM_COUNT];
	/* The outer end of WIRE_SIGNALS: the host writes to it, and the guest reads from it. */
	int signals;
	uint8_t *windows;
	size_t window_bytes; /* The size of each stream's window. */
};

/* Takes STDIO, and must be closed, even on failure. */
int bundle_open(struct bundle *bundle, uint32_t task, bool on_host, const int stdio[3],
		size_t window_bytes, struct error *err);

void bundle_close(struct bundle *bundle);

/* Each does for all the streams what stream.h describes for one. */
void bundle_watch(struct bundle *bundle, struct pollset *set);
void bundle_pump(struct bundle *bundle, struct link *link);
int bundle_accept(struct bundle *bundle, const struct wire_frame *frame, struct error *err);
void bundle_resume(struct bundle *bundle);
