/* What a run leaves in the directory of its `evidence`. */
#pragma once

#include "api.h"
#include "snapshot.h"

#define EVIDENCE_LOG "audit.jsonl"
#define EVIDENCE_KEY "audit.pub"
#define EVIDENCE_DIFF "diff.json"
#define EVIDENCE_PATCH "diff.patch"
#define EVIDENCE_REPORT "report.html"

#define REPORT_MAX_DIFF_BYTES (256 * MIB) /* a browser must hold all of it */

struct evidence {
	int directory;		    /* -1 if none is wanted */
	struct snapshot_draft disk; /* the supervisor leaves the root here */
	struct vmm_diff diff;
};

/* Makes the directory if RUN has one, and tells that of the draft. RUN may be NULL. Close it in any
 * case. */
int evidence_open(struct evidence *evidence, struct run_request *run, struct error *err);

/* For when the run's supervisor has gone. RUN has only its name and its id. */
int evidence_collect(struct evidence *evidence, const struct record *run, struct error *err);

void evidence_close(struct evidence *evidence);

/* report.c: EXCUSE says why the directory has no diff, or is NULL. */
int report_from_evidence(int directory, const char *excuse, int output, struct error *err);
