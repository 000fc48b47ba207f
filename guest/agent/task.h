/* One command and its streams. It belongs to the agent, and outlives any connection. */
#pragma once

#include "spawn.h"
#include "stream_set.h"

struct task {
	uint32_t id;
	struct child child;
	struct stream_set streams;
	int spare_outputs[2]; /* These keep the pipes open from its exit until they are drained. */
	bool signalled, terminal_writable, input_ended, has_exec_result;

	bool is_first; /* It is the first process of a PID namespace. */
	bool confirms; /* The host wants to be told when it runs. */
	bool killed, exited;
	bool sent_running, sent_exit;
	uint64_t mark; /* Its programs up to this mark are reported before its exit is. */
	uint32_t status;
	struct error failure;
};

/* A command that cannot start still makes a task, which exits with the reason. */
void task_start(struct task *task, const struct wire_frame *start, size_t window_bytes);

int task_accept(struct task *task, const struct wire_frame *frame, struct error *err);
void task_watch(struct task *task, struct pollset *set);
void task_pump(struct task *task, struct link *link);
void task_resume(struct task *task);

/* STATUS is from wait(). */
void task_child_ended(struct task *task, int status);

/* Kills all its processes if it has not exited. */
void task_close(struct task *task);
