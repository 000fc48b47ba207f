#include "pumps.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "terminal_filter.h"
#include "thread.h"

#define BUFFER_BYTES (64 * KIB)
#define ESCAPE_KEY 0x1d
#define ESCAPE_PRESSES 3

static struct pump {
	int from, to;
	int pipe; /* This is whichever of those two is the task's. */
	struct vmm_task *task;
	pumps_escape_fn *escape; /* It is set if the input is watched for Ctrl-]. */
	unsigned presses;
	bool is_filtered; /* The output goes to a terminal. */
	struct terminal_filter filter;
	int write_error;
	pthread_t thread;
	uint8_t buffer[BUFFER_BYTES];
} pumps[3];

static ssize_t read_some(struct pump *pump)
{
	ssize_t size;

	/* Another program may have left our input non-blocking. */
	while ((size = read(pump->from, pump->buffer, sizeof(pump->buffer))) < 0 && errno == EAGAIN)
		poll(&(struct pollfd){ .fd = pump->from, .events = POLLIN }, 1, -1);
	return size;
}

static void watch_keys(struct pump *pump, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		pump->presses = pump->buffer[i] == ESCAPE_KEY ? pump->presses + 1 : 0;
		if (pump->presses == ESCAPE_PRESSES)
			pump->escape(pump->task);
	}
}

/* Between pipes, splice() saves a copy. The caller's own I/O then meets the same end or error. */
static void splice_if_pipes(const struct pump *pump)
{
	if (fcntl(pump->from, F_GETPIPE_SZ) > 0 && fcntl(pump->to, F_GETPIPE_SZ) > 0)
		while (splice(pump->from, NULL, pump->to, NULL, MIB, 0) > 0)
			continue;
}

/* The lock keeps the two streams from mixing within a sequence, if a write is short. */
static int write_filtered(struct pump *pump, size_t size)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint8_t filtered[BUFFER_BYTES + TERMINAL_SEQUENCE_BYTES];

	pthread_mutex_lock(&lock);
	size = terminal_filter_apply(&pump->filter, pump->buffer, size, filtered);
	int result = fd_write_all(pump->to, filtered, size);
	pthread_mutex_unlock(&lock);
	return result;
}

static void *run_pump(void *argument)
{
	struct pump *pump = argument;

	if (!pump->escape)
		splice_if_pipes(pump);
	for (ssize_t size; !pump->write_error && (size = read_some(pump)) > 0;) {
		if (pump->escape)
			watch_keys(pump, (size_t)size);
		if ((pump->is_filtered ? write_filtered(pump, (size_t)size)
				       : fd_write_all(pump->to, pump->buffer, (size_t)size)) < 0)
			pump->write_error = errno;
	}
	close(pump->pipe);
	return NULL;
}

static int start(struct vmm_task *task, int stream)
{
	struct pump *pump = &pumps[stream];
	sigset_t blocked;

	pump->task = task;
	pump->pipe = vmm_task_take_stream(task, stream);
	pump->from = stream == STDIN_FILENO ? stream : pump->pipe;
	pump->to = stream == STDIN_FILENO ? pump->pipe : stream;
	pump->is_filtered = isatty(pump->to);
	pump->filter.has_keyboard = pumps[STDIN_FILENO].escape;
	/* A closed pipe is then an error from write(), but job control still stops us. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGTTIN);
	sigdelset(&blocked, SIGTTOU);
	return thread_start_small(&pump->thread, run_pump, pump, &blocked);
}

int pumps_start(struct vmm_task *task, enum pumps_input input, pumps_escape_fn *escape,
		struct error *err)
{
	if (input == PUMPS_INPUT_ENDED)
		close(vmm_task_take_stream(task, STDIN_FILENO));
	if (input == PUMPS_INPUT_KEYBOARD)
		pumps[STDIN_FILENO].escape = escape;
	for (int stream = input >= PUMPS_INPUT_DATA ? STDIN_FILENO : STDOUT_FILENO;
	     stream <= STDERR_FILENO; stream++)
		if (start(task, stream) < 0)
			return fail_errno(err, "cannot start a thread");
	return 0;
}

int pumps_finish(uint64_t deadline_ns, struct error *err)
{
	const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
					   (long)(deadline_ns % NS_PER_S) };

	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
		errno = pthread_clockjoin_np(pumps[stream].thread, NULL, CLOCK_MONOTONIC,
					     &deadline);
		/* If our reader has closed the pipe, the task got SIGPIPE, and that is no error. */
		if (!errno && pumps[stream].write_error != EPIPE)
			errno = pumps[stream].write_error;
		if (errno)
			return fail_errno(err, "cannot write the command's output");
	}
	return 0;
}
