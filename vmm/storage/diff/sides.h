/* Opens the two disks of a diff: an image and its layers on each side, which nobody writes. */
#pragma once

#include "checkpoint.h"
#include "comparer_protocol.h"
#include "diff_protocol.h"

struct sides {
	/* The first is set only if the diff is since a snapshot. */
	struct checkpoint checkpoints[SIDE_COUNT];
	struct comparer_config config;
	struct comparer_options options;
	size_t fd_count;
	int fds[SIDE_COUNT * (1 + VIEW_MAX_LAYERS)];
};

/* SIDES starts as zero, and is never freed. */
int sides_open(struct sides *sides, const struct diff_request *request, struct error *err);
