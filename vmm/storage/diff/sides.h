/* The two disks of a diff, as files that nobody writes. */
#pragma once

#include "checkpoint.h"
#include "comparer_protocol.h"
#include "diff_protocol.h"

struct sides {
	struct checkpoint checkpoints[SIDE_COUNT]; /* the first only for a snapshot */
	struct comparer_config config;
	struct comparer_options options;
	size_t fd_count;
	int fds[SIDE_COUNT * (1 + VIEW_MAX_LAYERS)];
};

/* SIDES is zero. What it gets lasts as long as the process. */
int sides_open(struct sides *sides, const struct diff_request *request, struct error *err);
