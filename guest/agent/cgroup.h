/*
 * The cgroups that hold the commands: one for all, which has the limits, and in it one for each.
 * The limits leave the agent the memory, processes and CPU time to answer whatever they do.
 *
 * A kernel may lack cgroups or any controller. Commands then run without what is missing.
 */
#pragma once

#include <sys/types.h>

#include "error.h"
#include "wire.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_AGENT "vmm-agent" /* The agent's own cgroup, when there is an init. */

void cgroup_prepare(void);

/* Moves the agent to a cgroup that an init will leave alone, like those of the commands. */
void cgroup_step_aside(void);

/* With 0, the limit is half of what the kernel allows. Fails only if one was asked for. */
int cgroup_limit_processes(uint64_t most, struct error *err);

/* Like fork(), into the task's own cgroup. */
pid_t cgroup_fork(uint32_t task);

/* Copies the path of a process's cgroup. It fails if the process has gone. */
int cgroup_read_path(pid_t pid, char *path, size_t capacity);

/* False if the path is not within a task's cgroup. */
bool cgroup_find_task(const char *path, uint32_t *task);

void cgroup_kill(uint32_t task);
bool cgroup_is_populated(uint32_t task);

/* If processes are still in it, it is left to cgroup_sweep(). */
void cgroup_remove(uint32_t task);
void cgroup_sweep(void);

struct wire_limit_counters cgroup_read_counters(void);
