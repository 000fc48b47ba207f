/* A command that the caller follows: in a sandbox of its own, or in one that stays. */
#include <string.h>
#include <sys/socket.h>

#include "environment.h"
#include "evidence.h"
#include "fd.h"
#include "message.h"
#include "reply.h"
#include "rpc.h"
#include "status.h"
#include "text.h"

#define MAX_TIMINGS 16

struct vmm_task {
	struct rpc rpc;
	int fds[REQUEST_FD_COUNT]; /* our ends */

	uint64_t id;
	char sandbox[HOME_ID_LENGTH + 1 + HOME_NAME_MAX +
		     1]; /* of a run: its id, a NUL and its name */
	struct evidence evidence;

	bool over, has_console;
	struct vmm_error error; /* its code is 0 unless that is how the task ended */
	char *console;
	uint64_t oom_kills, refused_forks;
	size_t timing_count;
	struct vmm_timing timings[MAX_TIMINGS];
};

static void note(struct vmm_task *task, const struct reply *reply)
{
	if (reply->kind == REPLY_CONSOLE) {
		free(task->console);
		task->console = strdup(reply->text);
	} else if (reply->kind == REPLY_ACCEPTED) {
		text_append(task->sandbox, sizeof(task->sandbox), "%s", reply->text);
		task->sandbox[HOME_ID_LENGTH] = '\0';
	} else if (reply->kind == REPLY_STARTED) {
		task->id = reply->value;
	} else if (reply->kind == REPLY_CONSOLE_ATTACHED) {
		task->has_console = true;
	} else if (reply->kind == REPLY_OOM_KILLS) {
		task->oom_kills = reply->value;
	} else if (reply->kind == REPLY_REFUSED_FORKS) {
		task->refused_forks = reply->value;
	} else if (reply->kind == REPLY_TIMING && task->timing_count < MAX_TIMINGS) {
		struct vmm_timing timing = { strdup(reply->text), reply->value };

		if (timing.name)
			task->timings[task->timing_count++] = timing;
	}
}

/* Reads replies until one says that the task has started, or how it ended. */
static int await_news(struct vmm_task *task, struct error *err)
{
	const struct reply *reply = &task->rpc.reply;

	do {
		if (rpc_receive(&task->rpc, err) < 0)
			return -1;
		note(task, reply);
		task->over = reply_is_final(reply);
	} while (!task->over && reply->kind != REPLY_STARTED);
	return 0;
}

/* Unlike a pipe, a socket whose peer has closed is readable for select() and poll() alike. */
static int make_descriptors(struct vmm_task *task, int theirs[REQUEST_FD_COUNT], struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	task->fds[REQUEST_DONE] = ends[0];
	theirs[REQUEST_DONE] = ends[1];
	return fd_make_stdio(theirs + REQUEST_STDIO, task->fds + REQUEST_STDIO, err);
}

static int start(struct vmm_task *task, const struct request *request, struct error *err)
{
	int theirs[REQUEST_FD_COUNT] = { -1, -1, -1, -1 };
	int result = make_descriptors(task, theirs, err);

	if (result == 0)
		result = request->kind == ORDER_RUN
				 ? rpc_spawn(&task->rpc, HELPER_SUPERVISOR, request, theirs, err)
				 : rpc_connect(&task->rpc, request, theirs, err);
	FOR_EACH (fd, theirs)
		fd_close(fd);
	/* A short timeout can pass before the guest starts, so the task may be over after this. */
	return result < 0 ? -1 : await_news(task, err);
}

int task_begin(const struct request *request, struct api_listener listener,
	       struct vmm_task **started, struct error *err)
{
	struct vmm_task *task = calloc(1, sizeof(*task));
	struct request ours = *request;

	if (!task)
		return fail(err, "out of memory");
	rpc_init(&task->rpc, listener);
	FOR_EACH (fd, task->fds)
		*fd = -1;
	if (evidence_open(&task->evidence, &ours, err) < 0 || start(task, &ours, err) < 0) {
		vmm_task_free(task);
		return -1;
	}
	*started = task;
	return 0;
}

int vmm_run(const struct vmm_config *config, const struct vmm_command *command,
	    struct vmm_task **started, struct vmm_error *error)
{
	struct request request = { .kind = ORDER_RUN };
	struct environment lent;
	struct error err;

	*started = NULL;
	if (api_take(&request.config, sizeof(request.config), config, &err) < 0 ||
	    api_take(&request.command, sizeof(request.command), command, &err) < 0 ||
	    images_provide(&request.config, &err) < 0)
		return api_result(-1, &err, error);
	environment_lend(&request, &request.config, &lent);
	survey_clear_name(request.config.name);
	struct api_listener listener = { request.config.warn, request.config.warn_context };
	return api_result(task_begin(&request, listener, started, &err), &err, error);
}

static int begin_in(struct vmm_sandbox *sandbox, enum order_kind kind, struct request *request,
		    struct vmm_task **started, struct vmm_error *error)
{
	struct error err;

	*started = NULL;
	api_address(request, kind, sandbox);
	return api_result(task_begin(request, sandbox->listener, started, &err), &err, error);
}

static int begin_command(struct vmm_sandbox *sandbox, enum order_kind kind,
			 const struct vmm_command *command, struct vmm_task **started,
			 struct vmm_error *error)
{
	struct request request = { 0 };
	struct error err;

	*started = NULL;
	return api_take(&request.command, sizeof(request.command), command, &err) < 0
		       ? api_result(-1, &err, error)
		       : begin_in(sandbox, kind, &request, started, error);
}

int vmm_exec(struct vmm_sandbox *sandbox, const struct vmm_command *command,
	     struct vmm_task **started, struct vmm_error *error)
{
	return begin_command(sandbox, ORDER_EXEC, command, started, error);
}

int vmm_exec_attached(struct vmm_sandbox *sandbox, const struct vmm_command *command,
		      struct vmm_task **attached, struct vmm_error *error)
{
	return begin_command(sandbox, ORDER_EXEC_ATTACHED, command, attached, error);
}

int vmm_attach(struct vmm_sandbox *sandbox, uint64_t id, struct vmm_task **attached,
	       struct vmm_error *error)
{
	return begin_in(sandbox, ORDER_ATTACH, &(struct request){ .task = id }, attached, error);
}

int vmm_feed(struct vmm_sandbox *sandbox, uint64_t id, unsigned flags, struct vmm_task **feeder,
	     struct vmm_error *error)
{
	return begin_in(sandbox, ORDER_FEED, &(struct request){ .task = id, .flags = flags },
			feeder, error);
}

int vmm_dial(struct vmm_sandbox *sandbox, uint16_t port, struct vmm_task **started,
	     struct vmm_error *error)
{
	return begin_in(sandbox, ORDER_DIAL, &(struct request){ .port = port }, started, error);
}

const char *task_start_text(const struct vmm_task *task)
{
	return task->rpc.reply.text;
}

uint64_t vmm_task_id(const struct vmm_task *task)
{
	return task->id;
}

int vmm_task_take_stream(struct vmm_task *task, int stream)
{
	return stream >= 0 && stream < 3 ? fd_take(&task->fds[REQUEST_STDIO + stream]) : -1;
}

bool vmm_task_has_console(const struct vmm_task *task)
{
	return task->has_console;
}

int vmm_task_fd(const struct vmm_task *task)
{
	return task->fds[REQUEST_DONE];
}

static void give_order(const struct vmm_task *task, struct order order)
{
	int saved = errno;

	message_send(task->rpc.helper.socket, &order, sizeof(order), NULL, 0);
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

/* What the command has come to stands above a failure here. */
static void collect_evidence(struct vmm_task *task)
{
	const struct record run = { .id = task->sandbox,
				    .config.name = task->sandbox + HOME_ID_LENGTH + 1 };
	const struct api_listener *listener = &task->rpc.listener;
	struct vmm_error failure;
	struct error err;

	if (task->evidence.directory >= 0 &&
	    api_result(evidence_collect(&task->evidence, &run, &err), &err, &failure) < 0) {
		if (!task->error.code && !task->rpc.reply.value)
			task->error = failure;
		else if (listener->warn)
			listener->warn(listener->context, failure.message);
	}
	evidence_close(&task->evidence);
}

int vmm_task_wait(struct vmm_task *task, struct vmm_result *result, struct vmm_error *error)
{
	const struct reply *last = &task->rpc.reply;
	struct error err;

	while (!task->over)
		if (api_result(await_news(task, &err), &err, &task->error) < 0)
			task->over = true;
	helper_reap(&task->rpc.helper);
	collect_evidence(task);

	bool failed = task->error.code;
	const struct vmm_result ours = {
		.status = failed ? STATUS_FAILED : (int)last->value,
		.timed_out = !failed && last->kind == REPLY_TIMEOUT,
		.reason = failed ? task->error.message : last->text,
		.console = task->console ?: "",
		.timings = task->timings,
		.timing_count = task->timing_count,
		.oom_kills = task->oom_kills,
		.refused_forks = task->refused_forks,
	};
	api_give(result, &ours, sizeof(ours));
	if (failed && error)
		*error = task->error;
	return failed ? -1 : 0;
}

void vmm_task_free(struct vmm_task *task)
{
	if (!task)
		return;
	rpc_close(&task->rpc);
	evidence_close(&task->evidence);
	FOR_EACH (fd, task->fds)
		fd_close(fd);
	for (size_t i = 0; i < task->timing_count; i++)
		free((char *)task->timings[i].name);
	free(task->console);
	free(task);
}
