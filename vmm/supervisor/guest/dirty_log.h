/*
 * Decides how long a monitor logs the pages that its guest writes. The log lets the next snapshot
 * copy only those. But while it is on, KVM uses no huge pages, which slows a busy guest by a few
 * per cent. So it ends once that may have cost as much as to compare all memory with the last
 * snapshot.
 */
#pragma once

#include "monitor.h"

struct dirty_log {
	bool is_on;
	uint64_t end_cpu_ms; /* The monitor's CPU time at which it ends, or 0 if that is not set. */
};

/* Each copy, and the load of a saved guest, leaves the log on and empty. */
#define DIRTY_LOG_BEGUN ((struct dirty_log){ .is_on = true })

/* Is called now and then while no copy is being made, with the monitor's CPU time. */
void dirty_log_review(struct dirty_log *log, struct monitor *monitor,
		      const struct monitor_config *machine, uint64_t cpu_ms);
