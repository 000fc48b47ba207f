#include "task.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arguments.h"
#include "attributes.h"
#include "cgroup.h"
#include "drain.h"
#include "fd.h"
#include "programs.h"
#include "status.h"

/*
 * This is more than a terminal holds. Unlike a pipe, a terminal does not say how much is waiting.
 */
#define TERMINAL_BACKLOG (128 * KIB)

static void resize(const struct task *task, uint32_t terminal)
{
	struct winsize size = spawn_window_size(terminal);

	ioctl(task->child.terminal, TIOCSWINSZ, &size);
}

/* Without cgroups, its process group is the most that can be found. */
static void kill_all(struct task *task)
{
	task->killed = true;
	cgroup_kill(task->id);
	if (task->exited)
		return;
	kill(-task->child.pid, SIGKILL);
	kill(task->child.pid, SIGKILL);
}

void task_start(struct task *task, const struct wire_frame *start, size_t window_bytes)
{
	*task = (struct task){ .id = start->header.task,
			       .spare_outputs = { -1, -1 },
			       .is_first = attributes_make_first(start),
			       .confirms = spawn_has_field(start, WIRE_CONFIRM) };
	arguments_hide_values(start);
	task->exited = spawn(start, &task->child, &task->failure) < 0;
	if (stream_set_open(&task->streams, task->id, false, task->child.stdio, window_bytes,
			    &task->failure) < 0) {
		kill_all(task);
		stream_set_close(&task->streams);
		task->exited = true;
	}
	task->status = STATUS_FAILED;
}

void task_close(struct task *task)
{
	if (!task->exited)
		kill_all(task);
	stream_set_close(&task->streams);
	fd_close(&task->child.terminal);
	fd_close(&task->child.failure);
	FOR_EACH (fd, task->spare_outputs)
		drain_add(*fd);
	cgroup_remove(task->id);
}

int task_accept(struct task *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (wire_is_for_stream(header))
		return task->streams.windows ? stream_set_accept(&task->streams, frame, err) : 0;
	if (header->type == WIRE_RESIZE)
		resize(task, header->value);
	else if (header->type == WIRE_KILL)
		kill_all(task);
	else if (header->type != WIRE_START)
		return fail(err, "the host sent a frame of type %u", header->type);
	return 0;
}

static bool owes_end_of_input(const struct task *task)
{
	return task->child.terminal >= 0 && stream_is_over(&task->streams.items[WIRE_STDIN]) &&
	       !task->input_ended;
}

void task_watch(struct task *task, struct pollset *set)
{
	stream_set_watch(&task->streams, set);
	pollset_add(set, task->confirms ? task->child.failure : -1, POLLIN, &task->has_exec_result);
	pollset_add(set, task->streams.signals, POLLIN, &task->signalled);
	pollset_add(set, owes_end_of_input(task) ? task->child.terminal : -1, POLLOUT,
		    &task->terminal_writable);
}

static void deliver_signal(struct task *task)
{
	uint8_t number;
	ssize_t size = read(task->streams.signals, &number, 1);

	if (size == 0)
		fd_close(&task->streams.signals);
	/*
	 * The signal goes to the whole process group, as from a terminal. The child may not have
	 * made that group yet.
	 */
	if (size == 1 && !task->exited && (task->is_first || kill(-task->child.pid, number) < 0))
		kill(task->child.pid, number);
}

static void send_state(struct task *task, struct link *link)
{
	struct wire_header header = { .type = WIRE_RUNNING, .task = task->id };
	const struct iovec reason = { task->failure.text, strlen(task->failure.text) };

	if (task->confirms && task->child.failure < 0 && !reason.iov_len && !task->sent_running)
		task->sent_running = link_send_header(link, header);
	header.type = WIRE_EXIT;
	header.value = task->status;
	if (task->exited && !task->sent_exit && programs_have_passed(task->mark) &&
	    !(task->killed && cgroup_is_populated(task->id)))
		task->sent_exit = link_send(link, header, &reason, 1);
}

void task_pump(struct task *task, struct link *link)
{
	stream_set_pump(&task->streams, link);
	if (task->signalled)
		deliver_signal(task);
	/* A terminal's input ends with Ctrl-D, and an unfinished line takes one more. */
	if (task->terminal_writable)
		task->input_ended = write(task->child.terminal, "\4\4", 2) >= 0 || errno != EAGAIN;
	/* With nobody to read it, the terminal hangs up. */
	if (task->child.terminal >= 0 && task->streams.items[WIRE_STDOUT].refused) {
		fd_close(&task->streams.items[WIRE_STDIN].fd);
		fd_close(&task->child.terminal);
	}
	if (task->has_exec_result)
		spawn_read_failure(&task->child, &task->failure);
	send_state(task, link);
}

void task_resume(struct task *task)
{
	stream_set_resume(&task->streams);
	task->sent_running = task->sent_exit = false;
}

void task_child_ended(struct task *task, int status)
{
	task->exited = true;
	task->mark = programs_mark();
	task->status = (uint32_t)status_from_wait(status);
	spawn_read_failure(&task->child, &task->failure);
	/* All that it wrote is waiting by now. What its children write later is not its output. */
	for (unsigned number = WIRE_STDOUT; number <= WIRE_STDERR; number++) {
		int waiting = 0;

		if (task->child.terminal < 0)
			task->spare_outputs[number - WIRE_STDOUT] =
				fcntl(task->streams.items[number].fd, F_DUPFD_CLOEXEC, 0);
		ioctl(task->streams.items[number].fd, FIONREAD, &waiting);
		stream_finish(&task->streams.items[number], MAX((size_t)waiting, TERMINAL_BACKLOG));
	}
}
