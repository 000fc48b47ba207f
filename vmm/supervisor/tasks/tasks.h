/* All the tasks of a sandbox, in the order of their ids. */
#pragma once

#include "task.h"

#define TASKS_MAX_KEPT 128 /* background commands that have finished */

struct tasks {
	struct events *events;
	uint32_t next_id;
	uint64_t unrouted_at_ms; /* when the guest last said that it had tried an absent network */
	bool has_dropped;	 /* the agent knows of one that it should forget */
	size_t turn;
	struct wire_strain saved_strain;   /* the guest's, when it was saved */
	struct wire_boot_id saved_boot_id; /* likewise, if it was saved to be cloned */

	size_t count;
	struct task *items[4 * WIRE_MAX_TASKS + TASKS_MAX_KEPT];
};

/* NULL on failure. It is sent once it is not held, and freed once finished and without users. */
struct task *tasks_add(struct tasks *tasks, struct task_spec *spec, int stdio[3],
		       struct error *err);

/* Writes down a task that has been added. If that fails, it never runs. */
int tasks_log(struct task *task, const struct task_spec *spec, struct error *err);

int tasks_log_copy_result(struct tasks *tasks, const struct copy_result_request *request,
			  struct error *err);

struct task *tasks_find(struct tasks *tasks, uint64_t id);
size_t tasks_count_unfinished(struct tasks *tasks);

bool tasks_are_copying(struct tasks *tasks);
void tasks_end_endless(struct tasks *tasks);

/* Their guest has gone, so each gets OUTCOME as from task_orphan(). */
void tasks_orphan(struct tasks *tasks, const struct outcome *outcome, bool spares_unsent);

/* The sandbox has stopped, so the output of finished commands is no longer kept. */
void tasks_forget(struct tasks *tasks);

/* Frees them all, unless one has a user. Returns whether it did. */
bool tasks_drop_all(struct tasks *tasks);

/* A number that changes whenever a task gets something for the guest to take. */
uint64_t tasks_count_demands(struct tasks *tasks);

void tasks_watch(struct tasks *tasks, struct pollset *set);
void tasks_pump(struct tasks *tasks, struct link *link, struct wire_strain strain);

/* What vmm_list_tasks() gives, as fields_write() adds it. */
int tasks_list(struct tasks *tasks, char **text, size_t *size, struct error *err);
