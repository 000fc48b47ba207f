/*
 * What a bundle's config.json asks for, and the readers of its parts, which bundle.c calls. An
 * error names the field. Nothing here is ever freed.
 */
#pragma once

#include "state.h"

struct process {
	struct vmm_command command;
	struct texts arguments, variables, attributes;
	char user[32];
	bool has_terminal;
};

#define RESOLVER "/etc/resolv.conf"
#define LEAST_MEMORY_BYTES (64 * MIB) /* a guest gets this much, whatever its limit */

struct limits {
	uint64_t memory_bytes, pids, quota_us, period_us, shares;
	const char *cpus, *nodes;
};

struct bundle {
	json_t *spec, *annotations;
	char path[PATH_MAX], root[PATH_MAX];
	const char *hostname, *cgroup;
	bool is_read_only;
	struct process process;
	struct limits limits;
	struct texts sysctls;

	bool is_pod;	     /* a pause container, which only holds a pod's namespaces */
	const char *pod;     /* for a pod's other containers: the pause container's id */
	const char *network; /* a namespace to join, or NULL for a new one */

	size_t mount_count;
	struct vmm_mount *mounts;
	const char *resolver; /* the host's file for /etc/resolv.conf */
	const char *termination_log,
		*termination_log_file; /* the termination log, in the guest and here */
};

/* process.c: IS_FIRST is true for the container's own process, and false for an exec. */
int process_read(const json_t *object, bool is_first, struct process *process, struct error *err);

/* mounts.c */
int mounts_read(struct bundle *bundle, struct error *err);

/* namespaces.c: POD_SHIM is the pid of the shim of the pod's pause container, or 0. */
int namespaces_read(struct bundle *bundle, pid_t pod_shim, struct error *err);

/* namespaces.c: moves this process into the container's namespaces. */
int namespaces_enter(const struct bundle *bundle, struct error *err);

/* hooks.c */
int hooks_check(const json_t *spec, struct error *err);

/*
 * hooks.c: runs the hooks of one KIND until one fails. They run in SANDBOX, or on the host if that
 * is NULL.
 */
int hooks_run(const json_t *spec, const char *kind, json_t *state, struct vmm_sandbox *sandbox,
	      struct error *err);
