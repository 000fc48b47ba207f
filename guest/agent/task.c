#include "task.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "spawn.h"
#include "stream.h"

/* More than a terminal holds. Unlike a pipe, it does not say how much that is. */
#define TERMINAL_BACKLOG (128 * KIB)

struct task {
	uint32_t id;
	struct child child;
	struct stream streams[WIRE_STREAM_COUNT];
	int signals; /* where WIRE_SIGNALS comes out */
	bool signalled, terminal_writable, input_ended;

	bool exited, told_exit;
	uint32_t status;
	struct error failure;
};

static void resize(const struct task *task, uint32_t terminal)
{
	struct winsize size = spawn_window_size(terminal);

	ioctl(task->child.terminal, TIOCSWINSZ, &size);
}

static int open_streams(struct task *task, struct error *err)
{
	int signals[2];

	if (pipe2(signals, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, "cannot make a pipe");
	task->signals = signals[0];
	for (unsigned number = 0; number < WIRE_STREAM_COUNT; number++)
		if (stream_open(&task->streams[number], task->id, number,
				wire_flows_to_host(number),
				number == WIRE_SIGNALS ? signals[1] : task->child.stdio[number],
				err) < 0)
			return -1;
	return 0;
}

struct task *task_start(const struct wire_frame *start, struct error *err)
{
	struct task *task = calloc(1, sizeof(*task));

	if (!task) {
		error_set(err, errno, "cannot start a task");
		return NULL;
	}
	task->id = start->header.task;
	if (spawn(start, &task->child, &task->failure) < 0) {
		task->exited = true;
		task->status = SPAWN_FAILED;
	}
	if (open_streams(task, err) == 0)
		return task;
	free(task);
	return NULL;
}

int task_accept(struct task *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (wire_is_for_stream(header) && header->stream < WIRE_STREAM_COUNT)
		return stream_accept(&task->streams[header->stream], frame, err);
	if (header->type == WIRE_RESIZE)
		resize(task, header->value);
	else if (header->type != WIRE_START)
		return fail(err, "the supervisor sent a frame of type %u", header->type);
	return 0;
}

static bool owes_end_of_input(const struct task *task)
{
	return task->child.terminal >= 0 && stream_is_over(&task->streams[WIRE_STDIN]) &&
	       !task->input_ended;
}

void task_watch(struct task *task, struct pollset *set)
{
	FOR_EACH (stream, task->streams)
		stream_watch(stream, set);
	pollset_add(set, task->signals, POLLIN, &task->signalled);
	pollset_add(set, owes_end_of_input(task) ? task->child.terminal : -1, POLLOUT,
		    &task->terminal_writable);
}

static void deliver_signal(struct task *task)
{
	uint8_t number;
	ssize_t size = read(task->signals, &number, 1);

	if (size == 0)
		fd_close(&task->signals);
	/* To its whole group, as from a terminal; but it may not have made that group yet. */
	if (size == 1 && !task->exited && kill(-task->child.pid, number) < 0)
		kill(task->child.pid, number);
}

void task_pump(struct task *task, struct link *link)
{
	FOR_EACH (stream, task->streams)
		stream_pump(stream, link);
	if (task->signalled)
		deliver_signal(task);
	/* A terminal's input ends with Ctrl-D, and an unfinished line takes one more. */
	if (task->terminal_writable)
		task->input_ended = write(task->child.terminal, "\4\4", 2) >= 0 || errno != EAGAIN;
	/* With nobody to read it, the terminal hangs up. */
	if (task->child.terminal >= 0 && task->streams[WIRE_STDOUT].refused) {
		fd_close(&task->streams[WIRE_STDIN].fd);
		fd_close(&task->child.terminal);
	}
	if (task->exited && !task->told_exit) {
		struct wire_header exit = { .type = WIRE_EXIT,
					    .task = task->id,
					    .value = task->status };
		struct iovec reason = { task->failure.text, strlen(task->failure.text) };

		task->told_exit = link_send(link, exit, &reason, 1);
	}
}

void task_resume(struct task *task)
{
	FOR_EACH (stream, task->streams)
		stream_resume(stream);
	task->told_exit = false;
}

void task_child_ended(struct task *task, pid_t pid, int status)
{
	if (task->exited || pid != task->child.pid)
		return;
	task->exited = true;
	task->status =
		(uint32_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	spawn_read_failure(&task->child, &task->failure);
	/* All that it wrote is waiting by now. What its children write later is not its output. */
	for (unsigned number = WIRE_STDOUT; number <= WIRE_STDERR; number++) {
		int waiting = 0;

		ioctl(task->streams[number].fd, FIONREAD, &waiting);
		stream_finish(&task->streams[number], MAX((size_t)waiting, TERMINAL_BACKLOG));
	}
}
