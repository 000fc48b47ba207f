#include "task_table.h"

#include "fd.h"
#include "notify.h"
#include "text.h"

struct task_io *task_table_add(struct task_table *tasks, uint32_t id,
			       const struct session_task *spec, int stdio[3], struct error *err)
{
	struct task_io *task =
		tasks->count < ARRAY_LEN(tasks->items) ? malloc(sizeof(*task)) : NULL;

	if (!task) {
		error_set(err, 0, "out of memory");
		return NULL;
	}
	tasks->items[tasks->count++] = task;
	if (task_io_open(task, id, spec, stdio, err) == 0)
		return task;
	task_table_drop(tasks, task);
	return NULL;
}

void task_table_open(struct task_table *tasks, uint32_t id, const struct session_task *spec,
		     int fds[SESSION_MAX_FDS])
{
	struct session_status status = { .flags = STATUS_TASK_FAILED | STATUS_TASK_DRAINED };
	struct error err;
	struct task_io *task = task_table_add(tasks, id, spec, fds + 1, &err);

	tasks->next_id = id + 1;
	if (task && fd_read_at(fds[0], task->start, spec->start_bytes, 0) >= 0)
		return;
	if (task) {
		error_set(&err, errno, "cannot read the command line");
		task_table_drop(tasks, task);
	}
	text_append(status.reason, sizeof(status.reason), "%s", err.text);
	notify(SESSION_TASK_STATUS, id, &status, sizeof(status));
}

struct task_io *task_table_find(struct task_table *tasks, uint64_t id)
{
	FOR_EACH_IN (task, tasks)
		if (task->id == id)
			return task;
	return NULL;
}

void task_table_drop(struct task_table *tasks, struct task_io *task)
{
	size_t count = 0;

	FOR_EACH_IN (other, tasks)
		if (other != task)
			tasks->items[count++] = other;
	tasks->count = count;
	task_io_close(task);
	free(task);
}

void task_table_pump(struct task_table *tasks, struct link *link)
{
	/* Each in turn is the first to get the link. */
	tasks->turn++;
	for (size_t i = 0; i < tasks->count; i++) {
		struct task_io *task = tasks->items[(tasks->turn + i) % tasks->count];

		if (task_io_pump(task, link) && task->control.flags & CONTROL_TASK_START)
			tasks->has_dropped = true;
	}
	for (size_t i = tasks->count; i--;)
		if (task_io_is_finished(tasks->items[i]) && !tasks->items[i]->spec.background)
			task_table_drop(tasks, tasks->items[i]);
}
