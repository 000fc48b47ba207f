#include "session_loop.h"

#include "fd.h"
#include "notify.h"
#include "saved_state.h"

int session_loop_open(struct session_loop *loop, struct error *err)
{
	console_init(&loop->console);
	return agent_io_open(&loop->agent, &loop->tasks, &loop->console, err);
}

void session_loop_watch(struct session_loop *loop, struct pollset *set)
{
	if (loop->is_paused)
		return;
	console_watch(&loop->console, set);
	agent_io_watch(&loop->agent, set);
	attachments_watch(&loop->attachments, set);
	FOR_EACH_IN (task, &loop->tasks)
		task_io_watch(task, set);
}

/* The count changes whenever a task gets input. */
static uint64_t count_input(struct session_loop *loop)
{
	uint64_t count = loop->attachments.splices;

	FOR_EACH_IN (task, &loop->tasks)
		count += stream_reach(&task->streams.items[WIRE_STDIN]);
	return count;
}

static void watch_input(struct session_loop *loop)
{
	loop->watches_input = true;
	loop->input_count = count_input(loop);
}

void session_loop_pump(struct session_loop *loop)
{
	if (loop->is_paused)
		return;
	console_pump(&loop->console);
	agent_io_receive(&loop->agent);
	attachments_pump(&loop->attachments);
	/*
	 * Flush first, so that a flood of input cannot starve control frames. The second flush is
	 * for tasks that have just ended.
	 */
	agent_io_flush(&loop->agent);
	task_table_pump(&loop->tasks, &loop->agent.link);
	agent_io_flush(&loop->agent);
	if (loop->watches_input && count_input(loop) != loop->input_count) {
		loop->watches_input = false;
		notify(SESSION_INPUT, 0, NULL, 0);
	}
	attachments_sweep(&loop->attachments);
}

static void answer(int result, const struct error *err)
{
	notify_text(SESSION_ANSWER, 0, result < 0 ? err->text : "");
}

/* The tasks that can finish at once are reported before the answer. */
static void end_guest(struct session_loop *loop, bool keeps_tasks)
{
	console_close(&loop->console);
	agent_io_end(&loop->agent);
	FOR_EACH_IN (task, &loop->tasks)
		if (!keeps_tasks && task->control.flags & CONTROL_TASK_START)
			task_io_control(task,
					(struct session_control){ .flags = CONTROL_TASK_ORPHAN |
									   CONTROL_TASK_GIVE_UP });
	loop->is_paused = false;
	session_loop_pump(loop);
	watch_input(loop);
	answer(0, NULL);
}

static void handle_for_task(struct session_loop *loop, const struct session_request *request)
{
	struct task_io *task = task_table_find(&loop->tasks, request->id);

	/* The supervisor may not have heard yet that it has finished. */
	if (!task)
		return;
	if (request->kind == SESSION_CONTROL_TASK)
		task_io_control(task, request->control);
	else if (request->kind == SESSION_SIGNAL_TASK)
		task_io_signal(task, (uint8_t)request->value);
	else
		task_table_drop(&loop->tasks, task);
}

static int handle(struct session_loop *loop, const struct session_request *request, int *fds,
		  struct error *err)
{
	switch (request->kind) {
	case SESSION_BEGIN_GUEST:
		loop->tasks.next_id = request->guest.next_task;
		console_open(&loop->console, request->id, request->guest.has_agent, fds);
		agent_io_begin(&loop->agent, request->id, &request->guest);
		return 0;
	case SESSION_END_GUEST:
		end_guest(loop, request->value);
		return 0;
	case SESSION_OPEN_TASK:
		task_table_open(&loop->tasks, request->id, &request->task, fds);
		return 0;
	case SESSION_CONTROL_TASK:
	case SESSION_SIGNAL_TASK:
	case SESSION_DROP_TASK:
		handle_for_task(loop, request);
		return 0;
	case SESSION_ATTACH:
		attachments_add(&loop->attachments, request->id, &request->attach,
				task_table_find(&loop->tasks, request->attach.task), fds);
		return 0;
	case SESSION_DETACH:
		attachments_remove(&loop->attachments, request->id);
		return 0;
	case SESSION_PAUSE:
		FOR_EACH_IN (task, &loop->tasks)
			if (request->value)
				task_io_flush_transcripts(task, true);
		loop->is_paused = true;
		answer(0, NULL);
		return 0;
	case SESSION_SAVE:
		answer(saved_state_write(&loop->tasks, fds[0], fds[1], err), err);
		watch_input(loop);
		loop->is_paused = false;
		return 0;
	case SESSION_LOAD:
		answer(saved_state_read(&loop->tasks, fds[0], request->value, err), err);
		loop->is_paused = true;
		return 0;
	case SESSION_RESUME:
		loop->is_paused = false;
		return 0;
	default:
		return agent_io_handle(&loop->agent, request, fds, err);
	}
}

int session_loop_handle(struct session_loop *loop, const struct session_request *request,
			int fds[SESSION_MAX_FDS], struct error *err)
{
	int result = handle(loop, request, fds, err);

	for (int i = 0; i < SESSION_MAX_FDS; i++)
		fd_close(&fds[i]);
	return result;
}
