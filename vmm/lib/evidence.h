/* The caller's end of a run's `evidence`. A helper collects it: see storage/diff/collector.h. */
#pragma once

#include "rpc.h"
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
	uint64_t jail, verbatim;
	struct rpc collector;
};

/*
 * Makes the directory if RUN asks for one, and gives RUN the name of the draft. RUN may be NULL.
 * Close the evidence even if this fails.
 */
int evidence_open(struct evidence *evidence, struct run_request *run, struct error *err);

/* Starts the collector. IDENTITY is the text of REPLY_ACCEPTED, and SUPERVISOR is a pidfd. */
int evidence_start(struct evidence *evidence, const char *identity, int supervisor,
		   struct error *err);

/* Leaves the directory empty, for a run that has failed to start. */
void evidence_cancel(struct evidence *evidence);

/* Waits until the directory has been filled. */
int evidence_wait(struct evidence *evidence, struct error *err);

/* Also waits for the collector, so the run must be over. */
void evidence_close(struct evidence *evidence);

/* report.c: EXCUSE says why the directory has no diff, or is NULL. */
int report_from_evidence(int directory, const char *excuse, int output, struct error *err);
