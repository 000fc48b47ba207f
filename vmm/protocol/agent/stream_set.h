/* All the streams of one task, at one end of the link. */
#pragma once

#include "stream.h"

struct stream_set {
	struct stream items[WIRE_STREAM_COUNT];
	/* The outer end of WIRE_SIGNALS: the host writes to it, and the guest reads from it. */
	int signals;
	uint8_t *windows;
	size_t window_bytes; /* The size of each stream's window. */
};

/* Takes STDIO, and must be closed, even on failure. */
int stream_set_open(struct stream_set *streams, uint32_t task, bool on_host, const int stdio[3],
		    size_t window_bytes, struct error *err);

void stream_set_close(struct stream_set *streams);

/* Each does for all the streams what stream.h describes for one. */
void stream_set_watch(struct stream_set *streams, struct pollset *set);
void stream_set_pump(struct stream_set *streams, struct link *link);
int stream_set_accept(struct stream_set *streams, const struct wire_frame *frame,
		      struct error *err);
void stream_set_resume(struct stream_set *streams);
