/*
 * Has the agent make a guest fit to be cloned: it scrubs the guest's unused memory, and freezes its
 * programs. wire.h has the exchanges. An agent that lies in them spoils only its own snapshot.
 */
#pragma once

#include "link.h"

struct cloning {
	bool is_supported; /* by the agent */

	/* Only the latest request counts. Before the first, its type is 0. */
	struct wire_header request;
	bool is_sent, is_answered, has_succeeded;

	int free_pages; /* a file with the bitmap that LIST_FREE brings, or -1 */
	uint64_t bitmap_bytes;

	/* What FREEZE brings. The names are the guest's own words. */
	struct wire_boot_id boot_id;
	char programs[WIRE_NAMES_MAX_BYTES];
};

void cloning_close(struct cloning *cloning);

/* Each replaces the request before it. MEMORY_END is the highest physical address. */
void cloning_scrub(struct cloning *cloning);
int cloning_list_free(struct cloning *cloning, uint64_t memory_end, struct error *err);
void cloning_freeze(struct cloning *cloning);
void cloning_thaw(struct cloning *cloning);

static inline bool cloning_awaits_answer(const struct cloning *cloning)
{
	return cloning->is_supported && !cloning->is_answered;
}

void cloning_accept_greeting(struct cloning *cloning, const struct wire_header *hello);

/* False if the frame is about something else. An answer that is not awaited is ignored. */
bool cloning_accept(struct cloning *cloning, const struct wire_frame *frame);

void cloning_send(struct cloning *cloning, struct link *link);

/* What the caller of a snapshot should know of the answer to LIST_FREE or FREEZE, or an empty text.
 */
struct error cloning_warning(const struct cloning *cloning);
