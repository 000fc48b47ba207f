#include "task_io.h"

#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "notify.h"

static struct stream *output(struct task_io *task, int index)
{
	return &task->streams.items[WIRE_STDOUT + index];
}

void task_io_flush_transcripts(struct task_io *task, bool is_last)
{
	FOR_EACH (transcript, task->transcripts)
		transcript_flush(transcript, is_last);
}

static int open_background_streams(struct task_io *task, int stdio[3], struct error *err)
{
	int ends[2] = { -1, -1 };

	/* A terminal whose input had ended would send Ctrl-D. */
	if ((task->spec.takes_input || task->spec.terminal) &&
	    pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, "cannot make a pipe");
	task->input = ends[1];
	stdio[WIRE_STDIN] = ends[0];
	stdio[WIRE_STDOUT] = stdio[WIRE_STDERR] = STREAM_BY_HAND;
	FOR_EACH (backlog, task->backlogs)
		if (backlog_open(backlog, err) < 0)
			return -1;
	return 0;
}

int task_io_open(struct task_io *task, uint32_t id, const struct session_task *spec, int stdio[3],
		 struct error *err)
{
	int streams[3] = { -1, -1, -1 };

	*task = (struct task_io){ id,
				  *spec,
				  malloc(spec->start_bytes + 1),
				  .transcripts = { { .task = id }, { id, .is_stderr = true } },
				  .input = -1,
				  .control.terminal = spec->terminal };
	int result = !task->start	? fail(err, "out of memory")
		     : spec->background ? open_background_streams(task, streams, err)
					: 0;
	for (int i = 0; i < 3 && !spec->background; i++)
		streams[i] = fd_take(&stdio[i]);
	if (stream_set_open(&task->streams, id, true, streams, spec->window_bytes, err) < 0)
		return -1;
	/* Our own pipe must keep its size, since the saved state has room for no more. */
	task->streams.items[WIRE_STDIN].is_pipe_size_final = spec->background;
	return result;
}

void task_io_finish(struct task_io *task)
{
	task->status.flags |= STATUS_TASK_DRAINED;
	stream_set_close(&task->streams);
	fd_close(&task->input);
	free(task->start);
	task->start = NULL;
	task->spec.start_bytes = 0;
}

void task_io_close(struct task_io *task)
{
	task_io_finish(task);
	FOR_EACH (backlog, task->backlogs)
		backlog_close(backlog);
	FOR_EACH (transcript, task->transcripts)
		free(transcript->held.data);
}

void task_io_watch(struct task_io *task, struct pollset *set)
{
	if (task_io_is_finished(task))
		return;
	stream_set_watch(&task->streams, set);
	FOR_EACH (transcript, task->transcripts)
		pollset_add_deadline(set, transcript->due_ns ?: CLOCK_NEVER);
}

static void report(struct task_io *task)
{
	if (task->status.flags == task->reported_flags)
		return;
	task->reported_flags = task->status.flags;
	for (int i = 0; i < 3; i++)
		task->status.bytes[i] = stream_reach(&task->streams.items[i]);
	notify(SESSION_TASK_STATUS, task->id, &task->status, sizeof(task->status));
}

static void cut_output(struct task_io *task, size_t kept_bytes)
{
	for (int i = 0; i < 2; i++)
		stream_cut(output(task, i), kept_bytes);
}

void task_io_control(struct task_io *task, struct session_control control)
{
	uint32_t fresh = control.flags & ~task->control.flags;

	if (task_io_is_finished(task))
		return;
	task->control.flags |= control.flags;
	task->control.terminal = control.terminal ?: task->control.terminal;
	if (fresh & CONTROL_TASK_START)
		task->sent.terminal = task->control.terminal;
	if (fresh & CONTROL_TASK_END_INPUT)
		stream_finish(&task->streams.items[WIRE_STDIN], 0);
	if (fresh & CONTROL_TASK_GIVE_UP)
		cut_output(task, SIZE_MAX);
	if (fresh & CONTROL_TASK_DROP_OUTPUT) {
		cut_output(task, 0);
		for (int i = 0; i < 2; i++)
			stream_abandon(output(task, i));
	}
}

void task_io_signal(struct task_io *task, uint8_t number)
{
	(void)!write(task->streams.signals, &number, 1);
}

void task_io_end_input(struct task_io *task)
{
	fd_close(&task->input);
	task->spec.takes_input = false;
	task->status.flags |= STATUS_TASK_INPUT_ENDED;
	report(task);
}

static void limit_output(struct task_io *task, struct stream *latest)
{
	uint64_t total = stream_reach(output(task, 0)) + stream_reach(output(task, 1));

	if (total <= task->spec.output_limit)
		return;
	stream_cut(latest, latest->window.used - (total - task->spec.output_limit));
	cut_output(task, SIZE_MAX);
	task->status.flags |= STATUS_TASK_OVER_LIMIT;
	report(task);
}

static int accept_for_stream(struct task_io *task, const struct wire_frame *frame,
			     struct error *err)
{
	const struct wire_header *header = &frame->header;
	bool is_output = wire_flows_to_host(header->stream);
	int index = header->stream - WIRE_STDOUT;
	uint64_t before = is_output ? stream_reach(output(task, index)) : 0;

	if (stream_set_accept(&task->streams, frame, err) < 0)
		return -1;
	limit_output(task, &task->streams.items[header->stream]);
	uint64_t reach =
		is_output && !task->spec.is_agent_request ? stream_reach(output(task, index)) : 0;
	if (reach > before)
		transcript_add(&task->transcripts[index],
			       frame->payload + (before - header->offset), reach - before);
	return 0;
}

int task_io_accept(struct task_io *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;
	struct session_status *status = &task->status;

	if (wire_is_for_stream(header))
		return accept_for_stream(task, frame, err);
	if (header->type == WIRE_RUNNING) {
		status->flags |= STATUS_TASK_RUNNING;
	} else if (header->type != WIRE_EXIT || header->value > UINT8_MAX) {
		return fail(err, "a frame of type %u for task %u", header->type, header->task);
	} else if (!(status->flags & STATUS_TASK_EXITED)) {
		status->flags |= STATUS_TASK_EXITED;
		status->status = header->value;
		snprintf(status->reason, sizeof(status->reason), "%.*s", (int)header->size,
			 frame->payload);
	}
	return 0;
}

void task_io_flush(struct task_io *task, struct link *link)
{
	struct wire_header header = { .type = WIRE_START,
				      .task = task->id,
				      .value = task->control.terminal };
	struct task_io_sent *sent = &task->sent;

	if (!task_io_is_in_guest(task))
		return;
	if (!sent->start) {
		if (!link_send(link, header, &(struct iovec){ task->start, task->spec.start_bytes },
			       1))
			return;
		sent->start = true;
		stream_set_pump(&task->streams, link);
	}
	header.type = WIRE_RESIZE;
	if (sent->terminal != header.value && link_send_header(link, header))
		sent->terminal = header.value;
	header.type = WIRE_KILL;
	if (task->control.flags & CONTROL_TASK_KILL && !sent->kill)
		sent->kill = link_send_header(link, header);
}

bool task_io_pump(struct task_io *task, struct link *link)
{
	struct link down = { .socket = -1 };
	bool is_given_up = task->control.flags & CONTROL_TASK_GIVE_UP;

	if (task_io_is_finished(task))
		return false;
	for (int i = 0; i < 2 && task->spec.background; i++)
		backlog_fill(&task->backlogs[i], output(task, i));
	stream_set_pump(&task->streams,
			task->sent.start && task_io_is_in_guest(task) ? link : &down);
	bool has_exited = task->status.flags & STATUS_TASK_EXITED;
	if (has_exited && !is_given_up && stream_is_complete(output(task, 0)) &&
	    stream_is_complete(output(task, 1)))
		task->status.flags |= STATUS_TASK_OUTPUT_COMPLETE;
	bool is_over = (has_exited || is_given_up) && stream_is_over(output(task, 0)) &&
		       stream_is_over(output(task, 1));
	task_io_flush_transcripts(task, is_over);
	if (is_over)
		task_io_finish(task);
	report(task);
	return is_over;
}

void task_io_resume(struct task_io *task)
{
	stream_set_resume(&task->streams);
	task->sent = (struct task_io_sent){ 0 };
}
