#include "task.h"

#include <signal.h>

#include "fd.h"
#include "status.h"
#include "text.h"

int task_open(struct task *task, const struct task_spec *spec, int stdio[3], struct error *err)
{
	const struct session_request request = { SESSION_OPEN_TASK, task->id,
						 .task = { spec->fields.iov_len, spec->window_bytes,
							   spec->output_limit, spec->terminal,
							   spec->background, spec->takes_input,
							   spec->is_agent_request } };
	int fds[4] = { session_make_input(spec->fields.iov_base, spec->fields.iov_len, err) };

	if (fds[0] < 0)
		return -1;
	for (int i = 0; i < 3; i++)
		fds[1 + i] = spec->background ? -1 : fd_take(&stdio[i]);
	session_send_fds(task->session, request, fds, ARRAY_LEN(fds));
	memcpy(task->title, spec->title, sizeof(task->title));
	task->control.terminal = task->sent_control.terminal = spec->terminal;
	task->background = spec->background;
	task->takes_input = spec->takes_input;
	task->is_agent_request = spec->is_agent_request;
	task->ends_by_input = spec->ends_by_input;
	task->is_endless = spec->is_endless;
	task->output_limit = spec->output_limit;
	task->deadline_ns = spec->timeout_ms ? clock_after_ms(spec->timeout_ms) : CLOCK_NEVER;
	task->started_at_ms = clock_wall_ms();
	return 0;
}

void task_save(const struct task *task, struct session_saved_task *saved)
{
	uint64_t left_ms = clock_left_ns(task->deadline_ns) / NS_PER_MS;

	*saved = (struct session_saved_task){
		.id = task->id,
		.terminal = task->control.terminal,
		.output_limit = task->output_limit,
		.started_at_ms = task->started_at_ms,
		.ended_at_ms = task->ended_at_ms,
		.deadline_at_ms = task->deadline_ns == CLOCK_NEVER ? 0 : clock_wall_ms() + left_ms,
		.counters = task->counters,
		.running = task->running,
		.killed = task->killed,
		.exited = task->exited,
		.finished = task->finished,
		.has_outcome = task->outcome.known,
		.kind = task->outcome.kind,
		.status = task->outcome.value,
	};
	text_append(saved->title, sizeof(saved->title), "%s", task->title);
	text_append(saved->reason, sizeof(saved->reason), "%s", task->outcome.why.text);
}

void task_restore(struct task *task, const struct session_saved_task *saved)
{
	uint64_t left_ms = saved->deadline_at_ms - MIN(saved->deadline_at_ms, clock_wall_ms());

	text_append_escaped(task->title, sizeof(task->title), saved->title, strlen(saved->title));
	task->control = (struct session_control){ CONTROL_TASK_START, (uint32_t)saved->terminal };
	task->sent_control = task->control;
	task->control.flags |= saved->killed ? CONTROL_TASK_KILL : 0;
	task->background = task->sent = true;
	task->takes_input = saved->takes_input;
	task->output_limit = saved->output_limit;
	task->deadline_ns = saved->deadline_at_ms ? clock_after_ms(left_ms) : CLOCK_NEVER;
	if (saved->killed && !saved->exited)
		task->kill_deadline_ns = clock_after_ms(TASK_KILL_TIMEOUT_MS);
	task->started_at_ms = saved->started_at_ms;
	task->ended_at_ms = saved->ended_at_ms;
	task->counters = saved->counters;
	task->running = saved->running;
	task->killed = saved->killed;
	task->exited = saved->exited;
	task->finished = saved->finished;
	if (saved->has_outcome)
		task->outcome = outcome_of((enum reply_kind)saved->kind, (uint8_t)saved->status,
					   saved->reason);
}

static bool needs_flush(const struct task *task)
{
	return !task->finished &&
	       memcmp(&task->control, &task->sent_control, sizeof(task->control)) != 0;
}

void task_watch(const struct task *task, struct pollset *set)
{
	/* A job or a request may have acted on it after its turn in the loop. */
	if (needs_flush(task))
		pollset_add_deadline(set, 0);
	if (!task->finished)
		pollset_add_deadline(set, MIN(MIN(task->deadline_ns, task->kill_deadline_ns),
					      task->drain_deadline_ns));
}

/* Expects no more from the guest. What has come is still delivered. */
static void give_up(struct task *task)
{
	task->exited = true;
	task->kill_deadline_ns = CLOCK_NEVER;
	task->control.flags |= CONTROL_TASK_GIVE_UP;
}

static void begin_kill(struct task *task, struct outcome outcome)
{
	outcome_settle(&task->outcome, outcome);
	if (!task_is_in_guest(task))
		give_up(task);
	else if (!task->killed)
		task->kill_deadline_ns = clock_after_ms(TASK_KILL_TIMEOUT_MS);
	task->session->task_changes += !task->killed;
	task->killed = true;
	/* The agent then removes the file that it was writing, which it could not if killed. */
	task->control.flags |= task->ends_by_input ? CONTROL_TASK_END_INPUT : CONTROL_TASK_KILL;
}

static void log_signal(const struct task *task, int number)
{
	events_record(task->events, EVENT_SIGNAL,
		      json_pack("{sI si}", "task", (json_int_t)task->id, "signal", number), NULL);
}

static struct outcome killed_for(const char *reason)
{
	return outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, reason);
}

void task_kill(struct task *task)
{
	if (task->finished)
		return;
	log_signal(task, SIGKILL);
	begin_kill(task, killed_for(""));
}

void task_abandon(struct task *task, const char *reason)
{
	task_interrupt(task, killed_for(reason));
}

/* A limit stands above the command's own status, which may have come first. */
static void meet_limit(struct task *task, const char *limit, struct outcome outcome)
{
	events_record_limit(task->events, limit, json_count(task->id));
	task->outcome = outcome;
	begin_kill(task, outcome);
}

void task_interrupt(struct task *task, struct outcome outcome)
{
	if (task->finished)
		return;
	task->deadline_ns = CLOCK_NEVER;
	if (outcome.kind != REPLY_TIMEOUT) {
		begin_kill(task, outcome);
		task->control.flags |= CONTROL_TASK_DROP_OUTPUT;
	} else if (task->outcome.kind != REPLY_TIMEOUT) {
		meet_limit(task, "time", outcome);
	}
}

void task_update(struct task *task, const struct session_status *status)
{
	uint32_t fresh = status->flags & ~task->reported;
	struct error why;

	task->reported |= fresh;
	memcpy(task->stream_bytes, status->bytes, sizeof(task->stream_bytes));
	task->running |= (fresh & STATUS_TASK_RUNNING) != 0;
	task->takes_input &= !(fresh & STATUS_TASK_INPUT_ENDED);
	/* A task that is out of time stays so, or its output would never be dropped. */
	if (fresh & STATUS_TASK_OVER_LIMIT && task->outcome.kind != REPLY_TIMEOUT) {
		error_set(&why, 0,
			  "the command's output has passed its limit of %lu bytes; see "
			  "`--max-output`",
			  task->output_limit);
		meet_limit(task, "output", killed_for(why.text));
	}
	if (fresh & STATUS_TASK_FAILED)
		outcome_settle(&task->outcome,
			       outcome_of(REPLY_ERROR, VMM_ERROR_HOST, status->reason));
	if (fresh & (STATUS_TASK_EXITED | STATUS_TASK_FAILED)) {
		outcome_settle(&task->outcome,
			       outcome_of(REPLY_EXIT, (int)status->status, status->reason));
		task->exited = true;
	}
}

void task_send(struct task *task, struct wire_limit_counters counters)
{
	if (task->held || task->sent || task->exited)
		return;
	task->sent = true;
	task->counters = counters;
	task->control.flags |= CONTROL_TASK_START;
}

void task_flush(struct task *task)
{
	const uint32_t ending = CONTROL_TASK_GIVE_UP | CONTROL_TASK_DROP_OUTPUT;

	if (!needs_flush(task))
		return;
	/* From now on, it waits for neither the guest nor a reader. */
	if ((task->control.flags & ending) == ending && task->drain_deadline_ns == CLOCK_NEVER)
		task->drain_deadline_ns = clock_after_ms(SESSION_TIMEOUT_MS);
	task->sent_control = task->control;
	session_send_fds(task->session,
			 (struct session_request){ SESSION_CONTROL_TASK, task->id,
						   .control = task->control },
			 NULL, 0);
}

static void apply_time_limits(struct task *task)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= task->deadline_ns)
		task_interrupt(task, outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT,
						"the time limit has passed"));
	if (now_ns >= task->kill_deadline_ns && task->ends_by_input) {
		task->ends_by_input = false;
		task->control.flags |= CONTROL_TASK_KILL;
		task->kill_deadline_ns = clock_after_ms(TASK_KILL_TIMEOUT_MS);
	}
	if (now_ns >= task->kill_deadline_ns)
		give_up(task);
	/* A time limit holds against a reader that has stalled, too. */
	if (task->outcome.kind == REPLY_TIMEOUT && task_is_given_up(task))
		task->control.flags |= CONTROL_TASK_DROP_OUTPUT;
	if (now_ns >= task->drain_deadline_ns && !(task->reported & STATUS_TASK_DRAINED))
		session_time_out(task->session);
}

bool task_pump(struct task *task)
{
	if (task->finished)
		return false;
	apply_time_limits(task);
	task_flush(task);
	/* One that was never sent has no output to wait for. */
	if (!task->exited || (task->sent && !(task->reported & STATUS_TASK_DRAINED)))
		return false;
	task->finished = true;
	task->ended_at_ms = clock_wall_ms();
	return true;
}

bool task_signal_is_fatal(int number)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
					SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH };

	FOR_EACH (other, harmless)
		if (number == *other)
			return false;
	return true;
}

void task_signal(struct task *task, int number)
{
	if (task->finished)
		return;
	log_signal(task, number);
	if (task->sent && !task->exited) {
		task->session->task_changes++;
		session_send(task->session, SESSION_SIGNAL_TASK, task->id, (uint64_t)number);
	} else if (task_signal_is_fatal(number)) {
		task->outcome = outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + number, "");
		begin_kill(task, task->outcome);
		task->control.flags |= CONTROL_TASK_DROP_OUTPUT;
	}
}

void task_resize(struct task *task, uint16_t rows, uint16_t columns)
{
	if (task->control.terminal && rows && columns)
		task->control.terminal = wire_terminal(rows, columns);
}

void task_orphan(struct task *task, const struct outcome *outcome)
{
	if (task->finished || task->orphaned)
		return;
	if (!task->killed && !(task->exited && task->reported & STATUS_TASK_OUTPUT_COMPLETE))
		task->outcome = *outcome;
	task->orphaned = true;
	task->control.flags |= CONTROL_TASK_ORPHAN;
	give_up(task);
}

void task_lose_streams(struct task *task, const struct outcome *outcome)
{
	/* Even the output of a task that has exited may be lost, so its status does not stand. */
	if (!task->finished && !task->killed && !(task->reported & STATUS_TASK_DRAINED))
		task->outcome = *outcome;
	task_orphan(task, outcome);
	task->reported |= STATUS_TASK_DRAINED;
	task->forgotten = true;
}
