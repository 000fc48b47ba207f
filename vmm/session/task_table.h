/* All the tasks that a session has streams or backlogs for, in the order of their ids. */
#pragma once

#include "task_io.h"

struct task_table {
	uint32_t next_id;
	bool has_dropped; /* The agent knows of a task that it should forget. */
	size_t turn;

	size_t count;
	struct task_io *items[SESSION_MAX_TASKS];
};

/* As task_io_open(). Returns NULL on failure. */
struct task_io *task_table_add(struct task_table *tasks, uint32_t id,
			       const struct session_task *spec, int stdio[3], struct error *err);

/* Handles SESSION_OPEN_TASK. A failure is reported as the task's status. */
void task_table_open(struct task_table *tasks, uint32_t id, const struct session_task *spec,
		     int fds[SESSION_MAX_FDS]);

struct task_io *task_table_find(struct task_table *tasks, uint64_t id);
void task_table_drop(struct task_table *tasks, struct task_io *task);

/* Pumps each task, and drops those that have finished unless they are in the background. */
void task_table_pump(struct task_table *tasks, struct link *link);
