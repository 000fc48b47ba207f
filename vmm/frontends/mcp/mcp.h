/*
 * vmm mcp: the Model Context Protocol on standard I/O, with one sandbox. The main thread reads
 * messages, so a ping or a cancellation is handled at once. A second thread boots the sandbox and
 * then runs the tool calls in order.
 */
#pragma once

#include "frontend.h"
#include "members.h"

#define MCP_START "start" /* the checkpoint that every sandbox has */

struct mcp_server {
	struct vmm_config config;
	struct vmm_command defaults;
	uint64_t timeout_ms, result_bytes;
	char label[32];	 /* marks this server's sandbox */
	char prefix[32]; /* of its snapshots' names */
	uint64_t expires_at_ms;
	struct vmm_sandbox *sandbox; /* NULL if a rollback has failed */
	struct texts checkpoints;    /* the latest is the last */
	bool is_idle;		     /* no sandbox or snapshot is being made */
	pid_t cleanup_pid;
};

struct tool_call {
	struct mcp_server *server;
	const json_t *arguments;
	int cancel; /* a socket, whose peer closes if the call is cancelled */
	FILE *text; /* the result for the model, also on failure */
};

typedef int tool_fn(struct tool_call *call, struct error *err);

tool_fn tool_run_command;			   /* run.c */
tool_fn tool_read_file, tool_write_file;	   /* files.c */
tool_fn tool_checkpoint, tool_rollback, tool_diff; /* checkpoints.c */

/* run.c: a vmm_warn_fn that adds the warning to a call's `text`, where the model reads it. */
void call_add_warning(void *text, const char *message);

/* tools.c */
json_t *tools_describe(void);

/* tools.c: whether a call's parameters name a known tool; and the result of running it. */
bool tools_have(const json_t *parameters);
json_t *tools_call(struct mcp_server *server, const json_t *parameters, int cancel);

/* checkpoints.c: makes the sandbox, and its first checkpoint. */
int checkpoints_begin(struct mcp_server *server, struct error *err);

/* checkpoints.c: boots the sandbox again if it has stopped, and says so. */
int checkpoints_restart_if_stopped(struct tool_call *call, struct error *err);

/* cleanup.c: starts a process that removes the sandbox and snapshots once this one has ended. */
int cleanup_start(struct mcp_server *server, struct error *err);

/* cleanup.c: removes them now, and exits. The cleanup process stays only if a call is under way. */
_Noreturn void cleanup_finish(const struct mcp_server *server, int status);

/* protocol.c: serves until the input ends. No call begins after that. */
int protocol_serve(struct mcp_server *server, struct error *err);
