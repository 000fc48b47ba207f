/*
 * Has the agent make a guest fit to be cloned: it scrubs the guest's unused memory, and freezes its
 * programs. wire.h has the exchanges. An agent that lies in them spoils only its own snapshot.
 */
#pragma once

#include "session.h"

struct cloning {
	struct session *session;
	bool is_supported; /* by the agent */

	/* Only the latest request counts. Before the first, its type is 0. */
	enum wire_type type;
	uint32_t number;
	bool is_answered;
	struct session_cloning_done answer; /* The names in it are the guest's own words. */

	int free_pages; /* A file with the bitmap that LIST_FREE brings, or -1. */
};

void cloning_close(struct cloning *cloning);

/* Each replaces the request before it. MEMORY_END is the highest physical address. */
void cloning_ask(struct cloning *cloning, enum wire_type type);
int cloning_list_free(struct cloning *cloning, uint64_t memory_end, struct error *err);

static inline bool cloning_awaits_answer(const struct cloning *cloning)
{
	return cloning->is_supported && !cloning->is_answered;
}

/* An answer that is not awaited is ignored. */
void cloning_accept(struct cloning *cloning, const struct session_cloning_done *answer);

/* What a snapshot's caller should know of the answer to LIST_FREE or FREEZE, or an empty text. */
struct error cloning_warning(const struct cloning *cloning);
