/* The exchanges by which the agent makes a guest fit to be cloned. wire.h describes them. */
#pragma once

#include "link.h"
#include "session_protocol.h"

struct cloning_io {
	bool is_supported; /* by the agent */

	/* Only the latest request counts. Before the first, its type is 0. */
	struct wire_header request;
	bool is_sent, is_answered;

	int free_pages; /* The file for the bitmap that LIST_FREE brings, or -1. */
	uint64_t bitmap_bytes;
};

/* Replaces the request before. Takes FREE_PAGES. */
void cloning_io_ask(struct cloning_io *cloning, uint32_t number, struct session_cloning request,
		    int free_pages);

void cloning_io_accept_greeting(struct cloning_io *cloning, const struct wire_header *hello);

/* Reports an answer as that of GUEST. An answer that is not awaited is ignored. */
void cloning_io_accept(struct cloning_io *cloning, uint32_t guest, const struct wire_frame *frame);

void cloning_io_flush(struct cloning_io *cloning, struct link *link);
