/* A job's copies in and out. Each is made by a vmm-copy, one after another. */
#pragma once

#include "helper.h"
#include "pollset.h"
#include "supervisor_protocol.h"

struct copies {
	const char *const *in, *const *out; /* Those that have not begun. */
	char **places; /* Where the destination of each copy out led before the guest had run. */

	struct helper helper; /* It makes the one that is under way. */
	bool is_inward, has_reply;
};

enum copy_event {
	COPY_NO_EVENT,
	COPY_WARNED,
	COPY_FAILED,
};

/* Checks the paths on the host, since a mistake there should not cost a boot or a whole run. */
int copies_prepare(struct copies *copies, const struct vmm_config *config, struct error *err);

/* Starts the next in this direction. REQUEST has all but the paths. */
int copies_start_next(struct copies *copies, bool is_inward, struct copy_request *request,
		      struct error *err);

void copies_watch(struct copies *copies, struct pollset *set);

/* With an event, MESSAGE has the warning or the error. */
enum copy_event copies_pump(struct copies *copies, struct error *message);

static inline bool copies_remain(const char *const *list)
{
	return list && *list;
}

static inline bool copies_are_copying(const struct copies *copies)
{
	return copies->helper.socket >= 0;
}

static inline bool copies_are_copying_out(const struct copies *copies)
{
	return copies_are_copying(copies) && !copies->is_inward;
}

/* Whether one is under way, or a copy out is still to come. */
static inline bool copies_are_unfinished(const struct copies *copies)
{
	return copies_are_copying(copies) || copies_remain(copies->out);
}

/* The copies out that have not been completed, or NULL. */
static inline const char *const *copies_list_missed(const struct copies *copies)
{
	return copies_are_copying_out(copies) ? copies->out - 1 : copies->out;
}
