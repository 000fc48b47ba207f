/* The requests that vmm-snapshot serves. request.h says how they travel. */
#pragma once

#include "request.h"

extern const struct request_type *const snapshot_request_types[];

/*
 * From a supervisor, to save its guest. The helper does all that blocks, and asks for each step
 * with REPLY_STEP. A supervisor that cannot take a step ends the helper, and the guest goes on
 * whatever becomes of the helper.
 */

struct save_fds {
	int directory; /* The sandbox's. */
	int manifest;
	int copies; /* The monitor sends the guest's memory and state here. */
};

struct save_snapshot_request {
	const char *draft;
	uint64_t flags; /* Those of the supervisor's snapshot_request. */
	/* The monitor's first copy has all memory, and not only what has changed. */
	uint64_t copies_all;
	struct save_fds fds;
};

struct save_sleeper_request {
	uint64_t copies_all;
	struct save_fds fds;
};

struct save_migration_request {
	const char *tap, *rootfs;
	struct {
		struct save_fds save;
		int link; /* To the other host. */
	} fds;
};

/* Where a step is answered, the answer is CONTROL_PROCEED. */
enum saving_step {
	/* Copy memory while the guest runs. The text is the per cent of the time to hold it for. */
	STEP_COPY,
	STEP_PAUSE,	/* Pause the guest and copy the rest. Answered, with the saved tasks. */
	STEP_RESUME,	/* The helper no longer needs the guest paused. */
	STEP_LET_GO,	/* The guest must never run here again. Answered. */
	STEP_DISK,	/* The text is the root's frozen layers from now on, or from the pause. */
	STEP_MEMORY,	/* The text is the layers that hold all of the last copy of memory. */
	STEP_SCRUB,	/* Have the guest erase what finished commands have left. Answered. */
	STEP_LIST_FREE, /* Answered, with a file that has a bit for each free physical page. */
};

/*
 * From libvmm.
 */

struct verify_snapshot_request {
	const char *name;
};

struct export_snapshot_request {
	const char *name;
	struct {
		int output;
	} fds;
};

struct import_snapshot_request {
	const char *name, *rootfs;
	struct {
		int input, draft;
	} fds;
};

/*
 * The helper becomes the client of a new supervisor. It sends an incoming_migration_request and
 * waits for REPLY_STEP. When the checkpoint is whole, it sends CONTROL_PROCEED and waits for
 * REPLY_STARTED. A second CONTROL_PROCEED lets the guest run.
 */
struct receive_migration_request {
	const char *const *host_environment;
	struct {
		int input, output, draft;
	} fds;
};

extern const struct request_type save_snapshot_request_type, save_sleeper_request_type,
	save_migration_request_type, verify_snapshot_request_type, export_snapshot_request_type,
	import_snapshot_request_type, receive_migration_request_type;
