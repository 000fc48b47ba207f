/*
 * A shim is a process on the host that stands for one in the guest: it has its streams, forwards
 * signals to it, and exits with its status.
 */
#pragma once

#include "bundle.h"

/*
 * Forks a shim. The child gets 0 and *REPLY, in a new session with all signals blocked. The parent
 * waits until the child has called shim_reply(), and gets its pid, or -1.
 */
pid_t shim_fork(int *reply, struct error *err);

/*
 * Tells the parent how the start went; FAILURE is NULL on success. Exits after a failure, or if the
 * parent has gone.
 */
void shim_reply(int reply, const struct error *failure);

/* Returns a descriptor for shim_read_signal(). */
int shim_catch_signals(struct error *err);

/* Returns a signal to forward to the guest, or 0. SIGWINCH resizes TASK, which may be NULL. */
int shim_read_signal(int signals, struct vmm_task *task);

/*
 * If PROCESS wants a terminal, makes one and sends it to the manager, or with no CONSOLE_SOCKET
 * uses ours.
 */
int shim_open_terminal(const struct process *process, const char *console_socket, bool is_detached,
		       struct error *err);

int shim_start(struct vmm_sandbox *sandbox, struct process *process, struct vmm_task **task,
	       struct error *err);

/*
 * Call it once the task's descriptor is readable. Writes the rest of the output, and returns the
 * status.
 */
int shim_finish(struct vmm_task *task, uint64_t deadline_ns);

/*
 * For the parent. The first does nothing if PATH is NULL. The second forwards signals while it
 * waits.
 */
int shim_write_pid(const char *path, pid_t pid, struct error *err);
int shim_await(pid_t pid);
