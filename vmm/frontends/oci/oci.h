/*
 * vmm-oci: runc's command line, with each container in a microVM.
 *
 * A container manager wants a process to wait for, so `create` leaves one: the keeper. It has the
 * container's cgroup, network namespace and streams, owns the sandbox, passes signals on, and exits
 * with the status of the guest's process. Each `exec` likewise leaves a stand-in.
 *
 *   bundle.h    what config.json asks for, checked
 *   state.h     what is kept of a container between commands
 *   keeper.c    its life, and guest.c, the making of its sandbox
 */
#pragma once

#include "frontend.h"
#include "members.h"

#define OCI_VERSION "1.0.2"

/* What was typed. */
struct words {
	const char *root, *log, *log_format, *config;
	const char *bundle, *pid_file, *console_socket, *process, *format, *preserve_fds;
	const char *cwd, *user, *ignored;
	const char *const *variables;
	bool help, version, systemd_cgroup, detach, force, terminal, quiet, ignored_flag;
	char **operands;
};

/* Each returns the status to exit with, or -1. */
typedef int oci_fn(const struct words *words, struct error *err);

oci_fn oci_create, oci_run;			   /* create.c */
oci_fn oci_start, oci_kill, oci_pause, oci_resume; /* control.c */
oci_fn oci_state, oci_list, oci_ps;		   /* control.c */
oci_fn oci_exec;				   /* exec.c */
oci_fn oci_delete;				   /* delete.c */

/* log.c: as runc has it. An error also goes to standard error, and so does all with no log. */
void log_open(const char *path, bool is_json);
void log_error(const char *message);
vmm_warn_fn log_warning;
