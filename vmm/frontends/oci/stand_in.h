/* A process on the host that has the streams, the signals and the status of one in the guest. */
#pragma once

#include "bundle.h"

/*
 * Forks. The child is in a session of its own, with all signals blocked, and gets 0 and *REPORT.
 * The parent waits until the child has called stand_in_report(), and gets its id, or -1.
 */
pid_t stand_in_fork(int *report, struct error *err);

/* FAILURE is NULL if all is well. Exits after a failure, and if the parent has gone. */
void stand_in_report(int report, const struct error *failure);

/* A descriptor for stand_in_read_signal(). */
int stand_in_catch_signals(struct error *err);

/* The next signal that is the guest's to get, or 0. TASK may be NULL, and follows a resize. */
int stand_in_read_signal(int signals, struct vmm_task *task);

/* If PROCESS has a terminal: makes one and sends it to the manager, or else takes our own. */
int stand_in_open_terminal(const struct process *process, const char *console_socket,
			   bool is_detached, struct error *err);

int stand_in_start(struct vmm_sandbox *sandbox, struct process *process, struct vmm_task **task,
		   struct error *err);

/* Once the task's descriptor is readable: its status, when its output has been written. */
int stand_in_finish(struct vmm_task *task, uint64_t deadline_ns);

/* For the parent: the first does nothing without a PATH, and the second passes signals on. */
int stand_in_write_pid(const char *path, pid_t pid, struct error *err);
int stand_in_await(pid_t pid);
