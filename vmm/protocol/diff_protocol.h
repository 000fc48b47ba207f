/* The request that vmm-diff serves. request.h says how it travels. */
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
