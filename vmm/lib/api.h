/* What the calls of vmm.h share. Within the library, an error is a struct error with a code. */
#pragma once

#include <limits.h>

#include "locate.h"
#include "record.h"
#include "supervisor_protocol.h"

struct api_listener {
	vmm_warn_fn *warn;
	void *context;
};

/* A handle never changes, which is why threads may share it. */
struct vmm_sandbox {
	char name[HOME_NAME_MAX + 1];
	char id[HOME_ID_LENGTH + 1]; /* It is empty if the record is damaged. */
	uint64_t jail;
	struct api_listener listener;
};

/* Returns 0 unless RESULT is negative. Then it fills ERROR, if there is one, and returns -1. */
int api_result(int result, const struct error *err, struct vmm_error *error);

/* The reverse, for our own code that has called a function of vmm.h. Returns -1. */
static inline int api_fail(struct error *err, const struct vmm_error *error)
{
	return fail_as(err, (int)error->code, "%s", error->message);
}

/* Copies a struct that starts with its size, from a caller who may know more or fewer members. */
int api_take(void *ours, size_t our_size, const void *theirs, struct error *err);

/* Copies a struct to such a caller. THEIRS keeps its size. */
void api_give(void *theirs, const void *ours, size_t our_size);

static inline struct sandbox_address api_address(const struct vmm_sandbox *sandbox)
{
	return (struct sandbox_address){ sandbox->name, sandbox->id[0] ? sandbox->id : NULL };
}

/* sandbox.c: replaces each empty list by "none". In a request, it would mean no change. */
void api_mark_empty_lists(struct vmm_config *config);

/* records.c: removes the sandbox with this name if it has expired or was left by a killed run. */
void records_free_name(const char *name);

/* records.c: removes the spares whose supervisors were killed. */
void records_remove_dead_spares(void);

/*
 * records.c: is like record_examine(), but removes an expired sandbox, and starts a supervisor for
 * a sleeping one that has none.
 */
int records_examine(int sandboxes, const char *name, struct record *record, struct error *err);

/* images.c: pulls the image that CONFIG names, if there is one and it is missing. */
int images_provide(const struct vmm_config *config, struct error *err);

/* snapshots.c: has vmm-snapshot serve a request.  */
int snapshots_ask(struct request request, struct error *err);

/* diff.c: compares the saved disk in the directory AFTER, as DIFF asks. */
int diff_write(const struct vmm_diff *diff, int after, int output, struct error *err);

#define AUDIT_KEY_BYTES 65

/* audit.c: reads the key that vmm_audit_key() gives. */
int audit_read_key(char key[AUDIT_KEY_BYTES], struct error *err);

/*
 * audit.c: writes the HTML report. If DIFF is -1, EXCUSE says why there is none. KEY is as for
 * vmm_audit_verify().
 */
int audit_write_report(int log, int diff, const char *key, const char *excuse, int output,
		       struct error *err);

/* logs.c: opens the log that vmm_logs() would read. */
int logs_open(const char *name, struct error *err);

/* task.c: starts a task. REQUEST has a struct task_fds, which this fills in. */
int task_begin(struct request request, struct api_listener listener, struct vmm_task **started,
	       struct error *err);

/* Returns the text of the task's REPLY_STARTED, valid until the task is next waited for. */
const char *task_start_text(const struct vmm_task *task);

/*
 * file.c: starts a task that the agent does itself. OPTIONS may be NULL. Close *OPENED even if this
 * fails.
 */
int file_begin(struct request request, const struct vmm_file_options *options,
	       struct api_listener listener, struct vmm_file **opened, struct error *err);

/* file.c: these send raw bytes to that task, and wait for it to end. */
int file_send(struct vmm_file *file, const char *data, size_t size, struct error *err);
int file_finish(struct vmm_file *file, struct error *err);
