#include "tasks.h"

#include "status.h"

size_t tasks_count_unfinished(struct tasks *tasks)
{
	size_t count = 0;

	FOR_EACH_IN (task, tasks)
		count += !task->finished;
	return count;
}

static bool is_full(struct tasks *tasks, bool is_for_finished)
{
	return tasks->count == ARRAY_LEN(tasks->items) ||
	       (!is_for_finished && tasks_count_unfinished(tasks) == WIRE_MAX_TASKS);
}

static struct task *make_task(struct tasks *tasks, uint32_t id, struct error *err)
{
	struct task *task = malloc(sizeof(*task));

	if (task)
		*task = (struct task){ &tasks->session, tasks->events, id,
				       .kill_deadline_ns = CLOCK_NEVER,
				       .drain_deadline_ns = CLOCK_NEVER };
	else
		error_set(err, 0, "out of memory");
	return task;
}

struct task *tasks_add(struct tasks *tasks, const struct task_spec *spec, int stdio[3],
		       struct error *err)
{
	if (is_full(tasks, false)) {
		(void)fail_as(
			err, VMM_ERROR_STATE,
			"the sandbox runs %d commands already, which is the limit; see `vmm ps`",
			WIRE_MAX_TASKS);
		return NULL;
	}
	struct task *task = make_task(tasks, tasks->next_id, err);
	if (!task || task_open(task, spec, stdio, err) < 0) {
		free(task);
		return NULL;
	}
	tasks->next_id++;
	tasks->session.task_changes++;
	return tasks->items[tasks->count++] = task;
}

int tasks_restore(struct tasks *tasks, const struct session_saved_task *saved, struct error *err)
{
	if (is_full(tasks, saved->finished) || tasks_find(tasks, saved->id))
		return fail(err, "a command is malformed");
	struct task *task = make_task(tasks, (uint32_t)saved->id, err);
	if (!task)
		return -1;
	task_restore(task, saved);
	tasks->items[tasks->count++] = task;
	return 0;
}

static int begin_load(struct tasks *tasks, struct iovec saved, struct error *err)
{
	if (session_start(&tasks->session, err) < 0)
		return -1;
	int file = session_make_input(saved.iov_base, saved.iov_len, err);
	if (file < 0)
		return -1;
	session_send_fds(&tasks->session,
			 (struct session_request){ SESSION_LOAD, .value = saved.iov_len }, &file,
			 1);
	tasks->is_loading = true;
	tasks->has_head = false;
	return 0;
}

int tasks_load(struct tasks *tasks, struct iovec saved, struct error *err)
{
	struct session *session = &tasks->session;

	if (!tasks->is_loading && begin_load(tasks, saved, err) < 0)
		return -1;
	if (tasks_await_load(tasks))
		return 0;
	tasks->is_loading = false;
	if (!session->refusal.text[0]) {
		session_send(session, SESSION_RESUME, 0, 0);
		return 1;
	}
	tasks_drop_all(tasks);
	return fail_as(err, VMM_ERROR_INVALID, "cannot restore the guest's commands and names: %s",
		       session->refusal.text);
}

int tasks_log(struct task *task, const struct task_spec *spec, struct error *err)
{
	json_auto_t *details = json_pack("{so}", "task", json_count(task->id));

	/* A run's task is made before its inputs are hashed, which can take long. */
	task->started_at_ms = clock_wall_ms();
	int result = json_object_update(details, spec->details) < 0
			     ? fail(err, "out of memory")
			     : events_record(task->events, spec->event, json_incref(details), err);

	if (result < 0) {
		struct outcome refusal = outcome_of_error(err);

		task_orphan(task, &refusal);
	}
	return result;
}

static int log_failed_copy(struct events *events, const struct copy_result_request *request,
			   struct error *err)
{
	const struct copy_contents *contents = &request->contents;

	if (contents->cause == COPY_OVER_LIMIT)
		events_record_limit(events, "copy", json_count(request->task));
	if (contents->cause == COPY_VIOLATION)
		events_record_violation(events, "unpacker", contents->failure);
	if (contents->cause == COPY_CHECKER_VIOLATION)
		events_record_violation(events, "checker", contents->failure);
	return events_record(events, EVENT_COPY_FAILED,
			     json_pack("{so so}", "task", json_count(request->task), "reason",
				       json_text(contents->failure)),
			     err);
}

/* Each line is "HASH SIZE PATH". */
int tasks_log_copy_result(struct tasks *tasks, const struct copy_result_request *request,
			  struct error *err)
{
	const struct copy_contents *contents = &request->contents;

	if (contents->failure)
		return log_failed_copy(tasks->events, request, err);
	json_t *files = json_array();
	FOR_EACH_TEXT (line, contents->lines) {
		char *size = strchrnul(*line, ' '), *path;
		uint64_t bytes = strtoull(size, &path, 10);

		json_array_append_new(files,
				      json_pack("{so so ss%}", "path", json_text(path + !!*path),
						"size", json_count(bytes), "sha256", *line,
						(size_t)(size - *line)));
	}
	return events_record(tasks->events, EVENT_COPIED,
			     json_pack("{so so so so so}", "task", json_count(request->task),
				       "files", json_count(contents->files), "bytes",
				       json_count(contents->bytes), "digest",
				       json_text(contents->digest), "contents", files),
			     err);
}

struct task *tasks_find(struct tasks *tasks, uint64_t id)
{
	FOR_EACH_IN (task, tasks)
		if (task->id == id)
			return task;
	return NULL;
}

bool tasks_have_agent_request(struct tasks *tasks)
{
	FOR_EACH_IN (task, tasks)
		if (task->is_agent_request && !task->finished)
			return true;
	return false;
}

void tasks_end_endless(struct tasks *tasks)
{
	FOR_EACH_IN (task, tasks)
		if (task->is_endless)
			task_abandon(task, "the sandbox has gone to sleep");
}

void tasks_orphan(struct tasks *tasks, const struct outcome *outcome, bool spares_unsent)
{
	if (tasks->is_loading)
		tasks_drop_all(tasks);
	FOR_EACH_IN (task, tasks)
		if (task->sent || !spares_unsent)
			task_orphan(task, outcome);
}

void tasks_forget(struct tasks *tasks)
{
	FOR_EACH_IN (task, tasks)
		task->forgotten = true;
}

bool tasks_drop_all(struct tasks *tasks)
{
	FOR_EACH_IN (task, tasks)
		if (task->users)
			return false;
	while (tasks->count)
		free(tasks->items[--tasks->count]);
	tasks->is_loading = false;
	session_end(&tasks->session);
	return true;
}

void tasks_watch(struct tasks *tasks, struct pollset *set)
{
	FOR_EACH_IN (task, tasks)
		if (!tasks->is_loading)
			task_watch(task, set);
}

static uint64_t status_of(const struct task *task)
{
	return task->outcome.kind == REPLY_ERROR ? STATUS_FAILED : task->outcome.value;
}

static uint64_t increase(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

static void note_finish(struct tasks *tasks, struct task *task)
{
	const struct wire_limit_counters now = tasks->counters,
					 before = task->sent ? task->counters : now;
	const char *reason = task->outcome.why.text;

	tasks->session.task_changes++;
	task->counters =
		(struct wire_limit_counters){ increase(before.oom_kills, now.oom_kills),
					      increase(before.refused_forks, now.refused_forks) };
	events_record(tasks->events, EVENT_EXIT,
		      json_pack("{sI so so so so so so*}", "task", (json_int_t)task->id, "status",
				json_count(status_of(task)), "duration_ms",
				json_count(increase(task->started_at_ms, task->ended_at_ms)),
				"stdin_bytes", json_count(task->stream_bytes[WIRE_STDIN]),
				"stdout_bytes", json_count(task->stream_bytes[WIRE_STDOUT]),
				"stderr_bytes", json_count(task->stream_bytes[WIRE_STDERR]),
				"reason", reason[0] ? json_text(reason) : NULL),
		      NULL);
}

/* Frees the tasks that nobody wants. If too many are kept, the one that ended first goes. */
static void sweep(struct tasks *tasks)
{
	const struct task *oldest = NULL;
	size_t kept = 0, count = 0;

	FOR_EACH_IN (task, tasks) {
		if (!task->finished || !task->background || task->users)
			continue;
		kept++;
		if (!oldest || task->ended_at_ms < oldest->ended_at_ms)
			oldest = task;
	}
	FOR_EACH_IN (task, tasks) {
		bool is_wanted = task->background && !task->forgotten &&
				 (task != oldest || kept <= TASKS_MAX_KEPT);

		if (!task->finished || task->users || is_wanted) {
			tasks->items[count++] = task;
			continue;
		}
		if (task->background)
			session_send(&tasks->session, SESSION_DROP_TASK, task->id, 0);
		free(task);
	}
	tasks->count = count;
}

void tasks_pump(struct tasks *tasks)
{
	if (tasks->is_loading)
		return;
	FOR_EACH_IN (task, tasks) {
		if (tasks->can_send)
			task_send(task, tasks->counters);
		if (task_pump(task))
			note_finish(tasks, task);
	}
	sweep(tasks);
}

int tasks_list(struct tasks *tasks, char **text, size_t *size, struct error *err)
{
	FOR_EACH_IN (task, tasks) {
		const struct vmm_task_info info = { .id = task->id,
						    .command = task->title,
						    .background = task->background,
						    .terminal = task->control.terminal != 0,
						    .started_at_ms = task->started_at_ms,
						    .ended_at_ms = task->ended_at_ms,
						    .status =
							    task->finished ? status_of(task) : 0 };

		if ((task->background || !task->finished) &&
		    fields_write(task_info_fields, &info, text, size, err) < 0)
			return -1;
	}
	return 0;
}
