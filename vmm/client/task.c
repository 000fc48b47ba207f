/* One command in a sandbox of its own. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "message.h"
#include "session.h"

#define MAX_TIMINGS 16

struct vmm_task {
	struct session session;
	int streams[3];
	void (*warn)(void *context, const char *message);
	void *warn_context;

	bool over;
	struct vmm_error error; /* its code is 0 unless that is how the task ended */
	char *console;
	size_t timing_count;
	struct vmm_timing timings[MAX_TIMINGS];
};

/* Copies a struct that starts with its size, from a caller who may know more or fewer members. */
static bool adopt(void *ours, size_t our_size, const void *theirs)
{
	size_t size = theirs ? *(const size_t *)theirs : 0;

	if (size < sizeof(size))
		return false;
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i])
			return false;
	memcpy(ours, theirs, MIN(size, our_size));
	return true;
}

/* Reads reports until one says that the task has started, or how it ended. */
static int await_news(struct vmm_task *task, struct vmm_error *error)
{
	const struct report *report = &task->session.report;

	while (session_receive(&task->session, error) == 0) {
		if (report->kind == REPORT_WARNING) {
			if (task->warn)
				task->warn(task->warn_context, report->text);
		} else if (report->kind == REPORT_CONSOLE) {
			free(task->console);
			task->console = strdup(report->text);
		} else if (report->kind != REPORT_TIMING) {
			return 0;
		} else if (task->timing_count < MAX_TIMINGS) {
			struct vmm_timing timing = { strdup(report->text), report->value };

			if (timing.name)
				task->timings[task->timing_count++] = timing;
		}
	}
	return -1;
}

static int make_streams(struct vmm_task *task, int theirs[3], struct error *err)
{
	for (int stream = 0; stream < 3; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail_errno(err, "cannot make a pipe");
		task->streams[stream] = ends[stream == STDIN_FILENO];
		theirs[stream] = ends[stream != STDIN_FILENO];
	}
	return 0;
}

static int start(struct vmm_task *task, const struct request *request, struct vmm_error *error)
{
	struct error err;
	int fds[ORDER_RUN_FDS] = { -1, -1, -1, request_write(request, &err) };
	int result = fds[ORDER_RUN_REQUEST] < 0 || make_streams(task, fds, &err) < 0
			     ? session_fail(error, VMM_ERROR_HOST, err.text)
			     : session_open(&task->session, ORDER_RUN, fds, ARRAY_LEN(fds), error);

	FOR_EACH (fd, fds)
		fd_close(fd);
	return result < 0 ? -1 : await_news(task, error);
}

int vmm_run(const struct vmm_config *config, const struct vmm_command *command,
	    struct vmm_task **started, struct vmm_error *error)
{
	struct request request = { 0 };

	*started = NULL;
	if (!adopt(&request.config, sizeof(request.config), config) ||
	    !adopt(&request.command, sizeof(request.command), command))
		return session_fail(
			error, VMM_ERROR_INVALID,
			"a struct has no size, or sets a member that this libvmm lacks");
	struct vmm_task *task = calloc(1, sizeof(*task));
	if (!task)
		return session_fail(error, VMM_ERROR_HOST, "out of memory");
	task->session.socket = task->session.pidfd = -1;
	FOR_EACH (stream, task->streams)
		*stream = -1;
	task->warn = request.config.warn;
	task->warn_context = request.config.warn_context;
	if (start(task, &request, error) < 0) {
		vmm_task_free(task);
		return -1;
	}
	/* A short timeout can pass before the guest starts. */
	task->over = task->session.report.kind != REPORT_STARTED;
	*started = task;
	return 0;
}

int vmm_task_take_stream(struct vmm_task *task, int stream)
{
	return stream >= 0 && stream < 3 ? fd_take(&task->streams[stream]) : -1;
}

static void give_order(const struct vmm_task *task, struct order order)
{
	int saved = errno;

	message_send(task->session.socket, &order, sizeof(order), NULL, 0);
	errno = saved;
}

void vmm_task_signal(struct vmm_task *task, int number)
{
	give_order(task, (struct order){ .kind = ORDER_SIGNAL, .signal = number });
}

void vmm_task_resize(struct vmm_task *task, uint16_t rows, uint16_t columns)
{
	give_order(task, (struct order){ .kind = ORDER_RESIZE, .rows = rows, .columns = columns });
}

void vmm_task_kill(struct vmm_task *task)
{
	give_order(task, (struct order){ .kind = ORDER_KILL });
}

int vmm_task_wait(struct vmm_task *task, struct vmm_result *result, struct vmm_error *error)
{
	const struct report *last = &task->session.report;

	if (!task->over)
		await_news(task, &task->error);
	task->over = true;
	session_end(&task->session);

	bool failed = task->error.code;
	struct vmm_result ours = {
		.size = result->size,
		.status = failed ? STATUS_FAILED : (int)last->value,
		.timed_out = !failed && last->kind == REPORT_TIMEOUT,
		.reason = failed ? task->error.message : last->text,
		.console = task->console ? task->console : "",
		.timings = task->timings,
		.timing_count = task->timing_count,
	};
	memcpy(result, &ours, MIN(ours.size, sizeof(ours)));
	if (failed && error)
		*error = task->error;
	return failed ? -1 : 0;
}

void vmm_task_free(struct vmm_task *task)
{
	if (!task)
		return;
	session_close(&task->session);
	FOR_EACH (stream, task->streams)
		fd_close(stream);
	for (size_t i = 0; i < task->timing_count; i++)
		free((char *)task->timings[i].name);
	free(task->console);
	free(task);
}
