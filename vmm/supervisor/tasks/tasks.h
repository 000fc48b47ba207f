/* All the tasks of a sandbox, in the order of their ids, and the session that has their streams. */
#pragma once

#include <sys/uio.h>

#include "task.h"

#define TASKS_MAX_KEPT 128 /* background commands that have finished */

struct tasks {
	struct events *events;
	struct session session;
	uint32_t next_id;

	bool can_send; /* The agent has greeted us, and has not failed. */
	struct wire_limit_counters
		counters;	 /* The guest's, as it has last reported or saved them. */
	uint64_t unrouted_at_ms; /* When the guest last said that it had tried an absent network. */

	/* The session is reading the saved task state. No task acts until that is complete. */
	bool is_loading;
	bool has_head, loads_names;
	struct session_saved_head head; /* Its counts are of what is still to come. */

	size_t count;
	struct task *items[SESSION_MAX_TASKS];
};

/* NULL on failure. It is sent once it is not held, and freed once finished and without users. */
struct task *tasks_add(struct tasks *tasks, const struct task_spec *spec, int stdio[3],
		       struct error *err);

/* Logs a task that has been added. If that fails, it never runs. */
int tasks_log(struct task *task, const struct task_spec *spec, struct error *err);

int tasks_log_copy_result(struct tasks *tasks, const struct copy_result_request *request,
			  struct error *err);

/*
 * Has the session read the SAVED task state. There must be no tasks, and all come back in the
 * background. Returns 1, or 0 if it must be called again in a later turn of the loop, or -1.
 */
int tasks_load(struct tasks *tasks, struct iovec saved, struct error *err);

/* Whether tasks_load() would only return 0. */
static inline bool tasks_await_load(const struct tasks *tasks)
{
	return tasks->is_loading && !session_has_answered(&tasks->session);
}

/* Adds a task of the saved state. Fails if there are too many, or its id is taken. */
int tasks_restore(struct tasks *tasks, const struct session_saved_task *saved, struct error *err);

struct task *tasks_find(struct tasks *tasks, uint64_t id);
size_t tasks_count_unfinished(struct tasks *tasks);

bool tasks_have_agent_request(struct tasks *tasks);
void tasks_end_endless(struct tasks *tasks);

/* Their guest has gone, so each gets OUTCOME as from task_orphan(). */
void tasks_orphan(struct tasks *tasks, const struct outcome *outcome, bool spares_unsent);

/* The sandbox has stopped, so the output of finished commands is no longer kept. */
void tasks_forget(struct tasks *tasks);

/* Frees them all and ends the session, unless one has a user. Returns whether it did. */
bool tasks_drop_all(struct tasks *tasks);

void tasks_watch(struct tasks *tasks, struct pollset *set);
void tasks_pump(struct tasks *tasks);

/* What vmm_list_tasks() gives, as fields_write() adds it. */
int tasks_list(struct tasks *tasks, char **text, size_t *size, struct error *err);
