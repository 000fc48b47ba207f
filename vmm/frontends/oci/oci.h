/*
 * vmm-oci: runc's command line, with each container in a microVM.
 *
 * A container manager wants a process to wait for, so `create` leaves one: the container's shim. It
 * has the container's cgroup, network namespace and streams, owns the sandbox, forwards signals,
 * and exits with the status of the guest's process. Each `exec` leaves a shim too.
 *
 *   bundle.h          reads and checks config.json
 *   state.h           keeps a container's state between commands
 *   guest.h           makes its sandbox
 *   container_shim.h  runs it, on top of shim.h
 *   control.h         reaches that shim from the other commands
 */
#pragma once

#include "frontend.h"
#include "members.h"

#define OCI_VERSION "1.0.2"

/* The command line. */
struct args {
	const char *root, *log, *log_format, *config;
	const char *bundle, *pid_file, *console_socket, *process, *format, *preserve_fds;
	const char *cwd, *user, *ignored;
	const char *const *variables;
	uint64_t help, version, systemd_cgroup, detach, force, terminal, quiet, ignored_flag;
	char **operands;
};

/* Each returns the status to exit with, or -1. */
typedef int oci_fn(const struct args *args, struct error *err);

oci_fn oci_create, oci_run;			   /* create.c */
oci_fn oci_start, oci_kill, oci_pause, oci_resume; /* control.c */
oci_fn oci_state, oci_list, oci_ps;		   /* control.c */
oci_fn oci_exec;				   /* exec.c */
oci_fn oci_delete;				   /* delete.c */

/* log.c: runc's --log file. Errors also go to standard error, as do warnings if there is no log. */
void log_open(const char *path, bool is_json);
void log_error(const char *message);
vmm_warn_fn log_warning;
