/* Enforces --cpu-quota with a cgroup of version 2 that holds the monitor and all its threads. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "error.h"

/*
 * Chooses the cgroup's path: under $VMM_CGROUP, or else under the nearest cgroup, from our own
 * upward, that has the CPU controller and that we may change.
 */
int quota_choose(const char *id, char path[PATH_MAX], struct error *err);

/* Makes the cgroup if it is missing. A PERCENT of 0 lifts the quota. */
int quota_set(const char *path, uint64_t percent, struct error *err);

int quota_enter(const char *path, pid_t pid, struct error *err);

/* Succeeds only if the cgroup is gone, and so are all processes that it held. */
int quota_remove(const char *path, struct error *err);
