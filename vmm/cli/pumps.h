/*
 * Copies between our standard streams and a task's. Each has a thread, since ours are shared with
 * other programs and so must stay blocking. Output to a terminal is filtered.
 */
#pragma once

#include "error.h"
#include "vmm.h"

enum pumps_input {
	PUMPS_INPUT_ENDED,    /* The task's input is empty. */
	PUMPS_INPUT_SILENT,   /* It stays open, and nothing is written to it. */
	PUMPS_INPUT_DATA,     /* Our input is copied to it. */
	PUMPS_INPUT_KEYBOARD, /* Likewise, and three Ctrl-] call the escape function. */
};

typedef void pumps_escape_fn(struct vmm_task *task);

/* TASK must last as long as the process. */
int pumps_start(struct vmm_task *task, enum pumps_input input, pumps_escape_fn *escape,
		struct error *err);

/* Waits for the task's output to be written. Fails with ETIMEDOUT in errno at the deadline. */
int pumps_finish(uint64_t deadline_ns, struct error *err);
