/* A run that is to leave evidence hands its root to its caller, as a snapshot with no name. */
#pragma once

#include "record.h"

/* The run's monitor has gone. DIRECTORY is the run's, and DRAFT is among the snapshots. */
int evidence_keep_root(const struct record *run, int directory, bool is_flushed, const char *draft,
		       struct error *err);
