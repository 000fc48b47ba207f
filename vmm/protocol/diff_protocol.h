/* The requests that vmm-diff serves. request.h says how they travel. */
#pragma once

#include "request.h"
#include "vmm.h"

extern const struct request_type *const diff_request_types[];

struct diff_request {
	struct vmm_diff diff;
	struct {
		int output;
		/* Directories with a checkpoint and its layers, which nobody writes. */
		int after;
		int before; /* If it is -1, the `origin` in the other's record stands for it. */
	} fds;
};

extern const struct request_type diff_request_type;

/* Fills a run's directory of evidence, unless CONTROL_KILL comes before the caller hangs up. */
struct evidence_request {
	const char *id, *name; /* These identify the run's log. */
	const char *draft;     /* The snapshot draft in which the supervisor leaves the root. */
	uint64_t jail, verbatim;
	struct {
		int directory, draft;
		int supervisor; /* A pidfd. */
	} fds;
};

extern const struct request_type evidence_request_type;
