#include "task.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "fd.h"
#include "status.h"

static struct stream *output(struct task *task, int index)
{
	return &task->bundle.streams[WIRE_STDOUT + index];
}

static struct transcript_owner owner_of(const struct task *task, int index)
{
	return (struct transcript_owner){ task->events, task->id, index ? "stderr" : "stdout" };
}

static void flush_transcripts(struct task *task, bool is_last)
{
	for (int i = 0; i < 2; i++)
		transcript_flush(&task->transcripts[i], owner_of(task, i), is_last);
}

void task_flush_transcripts(struct task *task)
{
	flush_transcripts(task, true);
}

static int open_background_streams(struct task *task, int stdio[3], struct error *err)
{
	int ends[2] = { -1, -1 };

	/* A terminal whose input had ended would send Ctrl-D. */
	if ((task->takes_input || task->terminal) && pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, "cannot make a pipe");
	task->input = ends[1];
	stdio[WIRE_STDIN] = ends[0];
	stdio[WIRE_STDOUT] = stdio[WIRE_STDERR] = STREAM_BY_HAND;
	FOR_EACH (backlog, task->backlogs)
		if (backlog_open(backlog, err) < 0)
			return -1;
	return 0;
}

int task_open(struct task *task, uint32_t id, struct task_spec *spec, int stdio[3],
	      struct error *err)
{
	int streams[3] = { -1, -1, -1 }, result = 0;

	*task = (struct task){ .id = id,
			       .fields = spec->fields,
			       .terminal = spec->terminal,
			       .background = spec->background,
			       .is_copy = spec->is_copy,
			       .ends_by_input = spec->ends_by_input,
			       .is_endless = spec->is_endless,
			       .input = -1,
			       .takes_input = spec->takes_input,
			       .output_limit = spec->output_limit,
			       .deadline_ns = spec->timeout_ms ? clock_after_ms(spec->timeout_ms)
							       : CLOCK_NEVER,
			       .kill_deadline_ns = CLOCK_NEVER,
			       .started_at_ms = clock_wall_ms() };
	spec->fields = (struct iovec){ 0 };
	memcpy(task->title, spec->title, sizeof(task->title));
	if (task->background)
		result = open_background_streams(task, streams, err);
	for (int i = 0; i < 3 && !task->background; i++)
		streams[i] = fd_take(&stdio[i]);
	return bundle_open(&task->bundle, id, true, streams, spec->window_bytes, err) < 0 ? -1
											  : result;
}

int task_reopen_in_background(struct task *task, struct error *err)
{
	int stdio[3] = { -1, -1, -1 };

	task->background = true;
	task->input = -1;
	int result = open_background_streams(task, stdio, err);
	if (bundle_open(&task->bundle, task->id, true, stdio, WIRE_WINDOW, err) < 0)
		return -1;
	return result;
}

void task_close_streams(struct task *task)
{
	bundle_close(&task->bundle);
	fd_close(&task->input);
	free(task->fields.iov_base);
	task->fields = (struct iovec){ 0 };
}

void task_close(struct task *task)
{
	task_close_streams(task);
	FOR_EACH (backlog, task->backlogs)
		backlog_close(backlog);
	FOR_EACH (transcript, task->transcripts)
		free(transcript->held.data);
}

void task_watch(struct task *task, struct pollset *set)
{
	if (task->finished)
		return;
	bundle_watch(&task->bundle, set);
	FOR_EACH (transcript, task->transcripts)
		pollset_add_deadline(set, transcript->due_ns ?: CLOCK_NEVER);
	pollset_add_deadline(set, MIN(task->deadline_ns, task->kill_deadline_ns));
}

/* Expects no more from the guest. What has come is still delivered. */
static void give_up(struct task *task)
{
	task->exited = true;
	task->kill_deadline_ns = CLOCK_NEVER;
	for (int i = 0; i < 2; i++)
		stream_cut(output(task, i), SIZE_MAX);
}

static void doom(struct task *task, struct outcome outcome)
{
	outcome_settle(&task->outcome, outcome);
	if (!task_is_in_guest(task))
		give_up(task);
	else if (!task->doomed)
		task->kill_deadline_ns = clock_after_ms(TASK_KILL_TIMEOUT_MS);
	task->doomed = true;
	/* The agent takes back the file that it was writing, which it could not if it were killed.
	 */
	if (task->ends_by_input)
		stream_finish(&task->bundle.streams[WIRE_STDIN], 0);
}

static void drop_output(struct task *task)
{
	for (int i = 0; i < 2; i++) {
		stream_cut(output(task, i), 0);
		stream_abandon(output(task, i));
	}
}

static void log_signal(const struct task *task, int number)
{
	events_record(task->events, EVENT_SIGNAL,
		      json_pack("{sI si}", "task", (json_int_t)task->id, "signal", number), NULL);
}

void task_kill(struct task *task)
{
	if (task->finished)
		return;
	log_signal(task, SIGKILL);
	doom(task, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, ""));
}

void task_abandon(struct task *task, const char *reason)
{
	task_interrupt(task, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, reason));
}

/* A limit stands above the command's own status, which may have come first. */
static void meet_limit(struct task *task, const char *limit, struct outcome outcome)
{
	events_record_limit(task->events, limit, json_count(task->id));
	task->outcome = outcome;
	doom(task, outcome);
}

void task_interrupt(struct task *task, struct outcome outcome)
{
	if (task->finished)
		return;
	task->deadline_ns = CLOCK_NEVER;
	if (outcome.kind != REPLY_TIMEOUT) {
		doom(task, outcome);
		drop_output(task);
	} else if (task->outcome.kind != REPLY_TIMEOUT) {
		meet_limit(task, "time", outcome);
	}
}

static void limit_output(struct task *task, struct stream *latest)
{
	uint64_t total = stream_reach(output(task, 0)) + stream_reach(output(task, 1));
	struct error why;

	if (total <= task->output_limit)
		return;
	stream_cut(latest, latest->window.used - (total - task->output_limit));
	for (int i = 0; i < 2; i++)
		stream_cut(output(task, i), SIZE_MAX);
	error_set(&why, 0,
		  "the command's output has passed its limit of %lu bytes; see `--max-output`",
		  task->output_limit);
	meet_limit(task, "output", outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, why.text));
}

static int accept_for_stream(struct task *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;
	bool is_output = wire_flows_to_host(header->stream);
	int index = header->stream - WIRE_STDOUT;
	uint64_t before = is_output ? stream_reach(output(task, index)) : 0;

	if (bundle_accept(&task->bundle, frame, err) < 0)
		return -1;
	limit_output(task, &task->bundle.streams[header->stream]);
	uint64_t reach = is_output && !task->is_copy ? stream_reach(output(task, index)) : 0;
	if (reach > before)
		transcript_add(&task->transcripts[index], owner_of(task, index),
			       frame->payload + (before - header->offset), reach - before);
	return 0;
}

int task_accept(struct task *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;
	char reason[512];

	if (wire_is_for_stream(header))
		return accept_for_stream(task, frame, err);
	if (header->type == WIRE_RUNNING) {
		task->running = true;
	} else if (header->type == WIRE_EXIT && header->value <= UINT8_MAX) {
		snprintf(reason, sizeof(reason), "%.*s", (int)header->size, frame->payload);
		outcome_settle(&task->outcome, outcome_of(REPLY_EXIT, (int)header->value, reason));
		task->exited = true;
	} else {
		return fail(err, "a frame of type %u for task %u", header->type, header->task);
	}
	return 0;
}

void task_speak(struct task *task, struct link *link, struct wire_strain strain)
{
	struct wire_header header = { .type = WIRE_START,
				      .task = task->id,
				      .value = task->terminal };
	struct task_told *told = &task->told;

	if (task->held || task->orphaned || task->finished || (task->doomed && !task->sent))
		return;
	if (!told->start) {
		if (!link_send(link, header, &task->fields, 1))
			return;
		if (!task->sent) {
			task->strain = strain;
			told->terminal = task->terminal;
		}
		task->sent = told->start = true;
		bundle_pump(&task->bundle, link);
	}
	header.type = WIRE_RESIZE;
	if (told->terminal != task->terminal && link_say(link, header))
		told->terminal = task->terminal;
	header.type = WIRE_KILL;
	if (task->doomed && !task->ends_by_input && !told->kill)
		told->kill = link_say(link, header);
}

static void watch_the_clock(struct task *task)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= task->deadline_ns)
		task_interrupt(task, outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT,
						"the time limit has passed"));
	if (now_ns >= task->kill_deadline_ns && task->ends_by_input) {
		task->ends_by_input = false;
		task->kill_deadline_ns = clock_after_ms(TASK_KILL_TIMEOUT_MS);
	}
	if (now_ns >= task->kill_deadline_ns)
		give_up(task);
	/* A time limit holds against a reader that has stalled, too. */
	if (task->outcome.kind == REPLY_TIMEOUT && task_is_given_up(task))
		drop_output(task);
}

bool task_pump(struct task *task, struct link *link)
{
	struct link down = { .socket = -1 };

	if (task->finished)
		return false;
	watch_the_clock(task);
	for (int i = 0; i < 2 && task->background; i++)
		backlog_fill(&task->backlogs[i], output(task, i));
	bundle_pump(&task->bundle, task->told.start && !task->orphaned ? link : &down);
	task->finished =
		task->exited && stream_is_over(output(task, 0)) && stream_is_over(output(task, 1));
	flush_transcripts(task, task->finished);
	if (!task->finished)
		return false;
	task->ended_at_ms = clock_wall_ms();
	task_close_streams(task);
	return true;
}

void task_resume(struct task *task)
{
	bundle_resume(&task->bundle);
	task->told = (struct task_told){ 0 };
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
	uint8_t byte = (uint8_t)number;

	if (task->finished)
		return;
	log_signal(task, number);
	if (task->sent && !task->exited && write(task->bundle.signals, &byte, 1) == 1)
		return;
	if (!task_signal_is_fatal(number))
		return;
	task->outcome = outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + number, "");
	doom(task, task->outcome);
	drop_output(task);
}

void task_resize(struct task *task, uint16_t rows, uint16_t columns)
{
	if (task->terminal && rows && columns)
		task->terminal = wire_terminal(rows, columns);
}

void task_end_input(struct task *task)
{
	fd_close(&task->input);
	task->takes_input = false;
}

void task_orphan(struct task *task, const struct outcome *outcome)
{
	if (task->finished || task->orphaned)
		return;
	if (!task->doomed && (!task->exited || !stream_is_complete(output(task, 0)) ||
			      !stream_is_complete(output(task, 1))))
		task->outcome = *outcome;
	task->orphaned = true;
	give_up(task);
}
