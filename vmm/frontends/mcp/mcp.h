/*
 * vmm mcp: the Model Context Protocol on standard I/O, with one sandbox.
 *
 * The main thread reads. Calls of tools are done one after another by a second thread, which first
 * boots the sandbox, so that a ping or a cancellation is heard at once.
 */
#pragma once

#include "frontend.h"
#include "members.h"

#define MCP_START "start" /* the checkpoint that every sandbox has */

struct workshop {
	struct vmm_config config;
	struct vmm_command defaults;
	uint64_t timeout_ms, result_bytes;
	char label[32];	 /* of its sandbox, and no other */
	char prefix[32]; /* of its snapshots */
	uint64_t expires_at_ms;
	struct vmm_sandbox *sandbox; /* NULL if a rollback has failed */
	struct texts checkpoints;    /* the latest is the last */
	bool is_at_rest;	     /* no sandbox or snapshot is being made */
	pid_t janitor;
};

struct job {
	struct workshop *workshop;
	const json_t *arguments;
	int cancel; /* a socket, whose peer closes if the call is cancelled */
	FILE *text; /* for the model, also after a failure */
};

typedef int tool_fn(struct job *job, struct error *err);

tool_fn tool_run_command;			   /* run.c */
tool_fn tool_read_file, tool_write_file;	   /* files.c */
tool_fn tool_checkpoint, tool_rollback, tool_diff; /* history.c */

/* run.c: a vmm_warn_fn whose context is a job's `text`, so that the model reads it. */
void job_note_warning(void *text, const char *message);

/* tools.c */
json_t *tools_describe(void);

/* tools.c: whether the parameters of a call name a tool, and then the call's result. */
bool tools_have(const json_t *parameters);
json_t *tools_call(struct workshop *workshop, const json_t *parameters, int cancel);

/* history.c: makes the sandbox, and its first checkpoint. */
int history_begin(struct workshop *workshop, struct error *err);

/* history.c: boots the sandbox again if it has stopped, and says so. */
int history_revive(struct job *job, struct error *err);

/* janitor.c: starts a process that removes all that WORKSHOP has made, once this one has ended. */
int janitor_start(struct workshop *workshop, struct error *err);

/* janitor.c: removes it now, and exits. The janitor outlives us only if we are still at work. */
_Noreturn void janitor_finish(const struct workshop *workshop, int status);

/* protocol.c: serves until the input ends. No call begins after that. */
int protocol_serve(struct workshop *workshop, struct error *err);
