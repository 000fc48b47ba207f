/* One command and its streams. It belongs to the agent, and outlives any connection. */
#pragma once

#include <sys/types.h>

#include "link.h"

struct task;

/* A command that cannot start still makes a task, which exits with the reason. */
struct task *task_start(const struct wire_frame *start, struct error *err);

int task_accept(struct task *task, const struct wire_frame *frame, struct error *err);
void task_watch(struct task *task, struct pollset *set);
void task_pump(struct task *task, struct link *link);
void task_resume(struct task *task);

/* PID may be any process. STATUS is from wait(). */
void task_child_ended(struct task *task, pid_t pid, int status);
