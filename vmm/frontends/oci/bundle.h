/* What a bundle's config.json asks for. An error names the field. Nothing here is ever freed. */
#pragma once

#include "state.h"

struct process {
	struct vmm_command command;
	struct texts arguments, variables, attributes;
	char user[32];
	bool has_terminal;
};

#define RESOLVER "/etc/resolv.conf"
#define LEAST_MEMORY_BYTES (64 * MIB) /* that a guest gets, whatever the limit */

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

	bool is_pod;	     /* its process only holds a pod's namespaces */
	const char *pod;     /* the id of that one, for any other in the pod */
	const char *network; /* a namespace to join, or NULL for a new one */

	size_t mount_count;
	struct vmm_mount *mounts;
	const char *resolver;			  /* the host's file for /etc/resolv.conf */
	const char *last_words, *last_words_file; /* the termination log, in the guest and here */
};

/* Any JSON object, however it was saved. NULL on failure. */
json_t *bundle_read_json(const char *path, struct error *err);

/* From the current directory. STATES is the --root. */
int bundle_read(struct bundle *bundle, const char *states, struct error *err);

/* The array NAME, each of whose items is an object. It may be missing. */
int bundle_list(const json_t *object, const char *name, json_t **list, struct error *err);

/* process.c: the first of a container, or one for an exec. */
int process_read(const json_t *object, bool is_first, struct process *process, struct error *err);

/* mounts.c */
int mounts_read(struct bundle *bundle, struct error *err);

/* namespaces.c: HOLDER is the keeper of the bundle's pod, or 0. */
int namespaces_read(struct bundle *bundle, pid_t holder, struct error *err);

/* namespaces.c: moves this process into them. */
int namespaces_enter(const struct bundle *bundle, struct error *err);

/* hooks.c */
int hooks_check(const json_t *spec, struct error *err);

/* hooks.c: those of one kind, until one fails. SANDBOX is where they run, or NULL for here. */
int hooks_run(const json_t *spec, const char *kind, json_t *state, struct vmm_sandbox *sandbox,
	      struct error *err);
