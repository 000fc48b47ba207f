#include "tasks.h"

#include "status.h"

size_t tasks_count_unfinished(struct tasks *tasks)
{
	size_t count = 0;

	FOR_EACH_IN (task, tasks)
		count += !task->finished;
	return count;
}

static void discard(struct task *task)
{
	task_close(task);
	free(task);
}

struct task *tasks_add(struct tasks *tasks, struct task_spec *spec, int stdio[3], struct error *err)
{
	if (tasks_count_unfinished(tasks) == WIRE_MAX_TASKS ||
	    tasks->count == ARRAY_LEN(tasks->items)) {
		(void)fail_as(
			err, VMM_ERROR_STATE,
			"the sandbox runs %d commands already, which is the limit; see `vmm ps`",
			WIRE_MAX_TASKS);
		return NULL;
	}
	struct task *task = malloc(sizeof(*task));
	if (!task) {
		error_set(err, 0, "out of memory");
		return NULL;
	}
	if (task_open(task, tasks->next_id, spec, stdio, err) < 0) {
		discard(task);
		return NULL;
	}
	task->events = tasks->events;
	tasks->next_id++;
	tasks->items[tasks->count++] = task;
	return task;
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

bool tasks_are_copying(struct tasks *tasks)
{
	FOR_EACH_IN (task, tasks)
		if (task->is_copy && !task->finished)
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
	FOR_EACH_IN (task, tasks)
		if (task->sent || !spares_unsent)
			task_orphan(task, outcome);
	tasks->has_dropped = false;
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
		discard(tasks->items[--tasks->count]);
	return true;
}

uint64_t tasks_count_demands(struct tasks *tasks)
{
	uint64_t count = 0;

	FOR_EACH_IN (task, tasks)
		if (!task->finished)
			count += 1U + task->doomed +
				 stream_reach(&task->bundle.streams[WIRE_STDIN]) +
				 stream_reach(&task->bundle.streams[WIRE_SIGNALS]);
	return count;
}

void tasks_watch(struct tasks *tasks, struct pollset *set)
{
	FOR_EACH_IN (task, tasks)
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

/* What has come to us, whatever the other end has taken of it. */
static json_t *count_stream(const struct task *task, enum wire_stream number)
{
	return json_count(stream_reach(&task->bundle.streams[number]));
}

static void note_finish(struct tasks *tasks, struct task *task, struct wire_strain strain)
{
	const char *reason = task->outcome.why.text;

	tasks->has_dropped |= task->sent;
	if (!task->sent)
		task->strain = strain;
	task->strain =
		(struct wire_strain){ increase(task->strain.oom_kills, strain.oom_kills),
				      increase(task->strain.refused_forks, strain.refused_forks) };
	events_record(tasks->events, EVENT_EXIT,
		      json_pack("{sI so so so so so so*}", "task", (json_int_t)task->id, "status",
				json_count(status_of(task)), "duration_ms",
				json_count(increase(task->started_at_ms, task->ended_at_ms)),
				"stdin_bytes", count_stream(task, WIRE_STDIN), "stdout_bytes",
				count_stream(task, WIRE_STDOUT), "stderr_bytes",
				count_stream(task, WIRE_STDERR), "reason",
				reason[0] ? json_text(reason) : NULL),
		      NULL);
}

/* Of too many that are kept, the one that ended first goes. */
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

		if (task->finished && !task->users && !is_wanted)
			discard(task);
		else
			tasks->items[count++] = task;
	}
	tasks->count = count;
}

void tasks_pump(struct tasks *tasks, struct link *link, struct wire_strain strain)
{
	/* Each in turn is the first to get the link. */
	tasks->turn++;
	for (size_t i = 0; i < tasks->count; i++) {
		struct task *task = tasks->items[(tasks->turn + i) % tasks->count];

		if (task_pump(task, link))
			note_finish(tasks, task, strain);
	}
	sweep(tasks);
}

int tasks_list(struct tasks *tasks, char **text, size_t *size, struct error *err)
{
	FOR_EACH_IN (task, tasks) {
		const struct vmm_task_info info = { .id = task->id,
						    .command = task->title,
						    .background = task->background,
						    .terminal = task->terminal != 0,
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
