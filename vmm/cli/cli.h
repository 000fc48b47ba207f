/* What the commands of the vmm program share. They use libvmm through vmm.h alone. */
#pragma once

#include "error.h"
#include "status.h"
#include "vmm.h"

#define KEEP_LOGS_DEFAULT UINT64_MAX

struct serve_options {
	const char *listen, *key_file, *certificate, *private_key, *domain;
	uint64_t max_sandboxes, max_snapshots, max_connections, max_upload_bytes, max_timeout_ms;
	uint64_t timeout_ms;
	uint64_t opens_ports;
};

/* The parsed command line, with any configuration files. Nothing in it is ever freed. */
struct invocation {
	char **operands; /* They end with NULL. */
	struct vmm_config config;
	struct vmm_command command;
	struct vmm_image_options image;
	struct vmm_copy copy;
	struct vmm_diff diff;
	struct serve_options serve;
	struct log_filter {
		const char *const *events;
		const char *source, *task, *since;
	} filter;
	const char *const *config_files, *const *env_files;
	const char *signal, *key, *head, *output;
	uint64_t size_bytes, capacity, grace_ms, keep_logs_ms, result_bytes;
	/* These are flags. */
	uint64_t interactive, terminal, detach, timings, disk_only;
	uint64_t json, show_env, quiet, follow, force, volumes, stat, patch, help;
};

/* Each command returns the program's exit status. commands.c lists them. */
typedef int command_fn(struct invocation *invocation);

command_fn command_run, command_exec, command_attach, command_ssh_proxy;      /* run.c */
command_fn command_create, command_start, command_stop;			      /* lifecycle.c */
command_fn command_update, command_rm, command_gc;			      /* lifecycle.c */
command_fn command_ps, command_kill;					      /* tasks.c */
command_fn command_cp;							      /* cp.c */
command_fn command_ssh_config;						      /* ssh.c */
command_fn command_ls, command_inspect, command_stats;			      /* inspect.c */
command_fn command_logs;						      /* logs.c */
command_fn command_volume_create, command_volume_ls, command_volume_rm;	      /* volume.c */
command_fn command_image_import, command_image_pull, command_image_build;     /* image.c */
command_fn command_image_ls, command_image_inspect, command_image_rm;	      /* image.c */
command_fn command_sleep, command_wake;					      /* lifecycle.c */
command_fn command_snapshot_create, command_snapshot_ls, command_snapshot_rm; /* snapshot.c */
command_fn command_snapshot_verify, command_snapshot_export;		      /* snapshot.c */
command_fn command_snapshot_import, command_fork, command_migrate;	      /* snapshot.c */
command_fn command_receive;						      /* snapshot.c */
command_fn command_pool_create, command_pool_ls, command_pool_rm;	      /* pool.c */
command_fn command_diff, command_report;				      /* diff.c */
command_fn command_audit_verify, command_audit_key;			      /* audit.c */
command_fn command_doctor;						      /* doctor.c */

/* lifecycle.c: opens a sandbox, or prints the error and returns NULL. */
struct vmm_sandbox *cli_open(const char *name);

/* lifecycle.c: removes the thing that each operand names. Returns the exit status. */
int cli_remove_each(const struct invocation *invocation,
		    int (*remove)(const char *name, struct vmm_error *error));

/* ssh.c: prints an error and returns false if ssh would forward the user's agent or display. */
bool cli_check_ssh_config(void);

/* tasks.c: parses a command's id, or prints an error and returns false. */
bool cli_parse_task_id(const char *text, uint64_t *id);

/* Prints one escaped line on stderr, and returns STATUS_FAILED. The rest is in say.c too. */
PRINTF_LIKE(1) int say(const char *format, ...);

vmm_warn_fn say_warning;

/* Returns the exit status for the result of a libvmm call, and prints the error if it failed. */
int say_result(int result, const struct vmm_error *error);

/* On a terminal, these show a slow activity until say_done() or the next message. */
void say_busy(const char *activity);
vmm_progress_fn say_progress;
void say_done(void);
