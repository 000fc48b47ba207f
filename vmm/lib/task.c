/* A command that the caller follows, in a sandbox of its own or in a persistent one. */
#include <string.h>
#include <sys/socket.h>

#include "environment.h"
#include "evidence.h"
#include "fd.h"
#include "message.h"
#include "pool_use.h"
#include "reply.h"
#include "status.h"

#define MAX_TIMINGS 16

struct vmm_task {
	struct rpc rpc;
	struct task_fds fds; /* Our ends. */

	uint64_t id;
	struct evidence evidence;

	bool is_over, has_console;
	struct vmm_error error; /* Its code is 0 unless the task has ended with an error. */
	char *console;
	uint64_t oom_kills, refused_forks;
	size_t timing_count;
	struct vmm_timing timings[MAX_TIMINGS];
};

static void apply_reply(struct vmm_task *task, const struct reply *reply)
{
	if (reply->kind == REPLY_CONSOLE) {
		free(task->console);
		task->console = strdup(reply->text);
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
static int await_start_or_end(struct vmm_task *task, struct error *err)
{
	const struct reply *reply = &task->rpc.reply;

	do {
		if (rpc_receive(&task->rpc, err) < 0)
			return -1;
		if (reply->kind == REPLY_ACCEPTED &&
		    evidence_start(&task->evidence, reply->text, task->rpc.helper.pidfd, err) < 0)
			return -1;
		apply_reply(task, reply);
		task->is_over = reply_is_final(reply);
	} while (!task->is_over && reply->kind != REPLY_STARTED);
	return 0;
}

/* Unlike a pipe, a socket whose peer has closed is readable for select() and poll() alike. */
static int make_descriptors(struct vmm_task *task, struct task_fds *theirs, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	task->fds.done = ends[0];
	theirs->done = ends[1];
	return fd_make_stdio(theirs->stdio, task->fds.stdio, err);
}

static void close_descriptors(struct task_fds *fds)
{
	FOR_EACH (fd, fds->stdio)
		fd_close(fd);
	fd_close(&fds->done);
}

static int begin_run(struct rpc *rpc, struct run_request *run, const struct pool_use *pool,
		     struct error *err)
{
	const struct claim_request claim = {
		.config = run->config, .command = run->command, .is_run = true, .fds = run->fds
	};
	int claimed = pool_use_claim(pool, claim, rpc, err);

	return claimed ?: rpc_spawn(rpc, HELPER_SUPERVISOR, REQUEST_OF(run_request, run), err);
}

static int start(struct vmm_task *task, struct request request, const struct pool_use *pool,
		 struct error *err)
{
	struct task_fds *theirs = (void *)request_fds(request);

	*theirs = TASK_FDS_NONE;
	int result = make_descriptors(task, theirs, err);
	if (result == 0)
		result = pool ? begin_run(&task->rpc, request.body, pool, err)
			      : rpc_connect(&task->rpc, request, err);
	close_descriptors(theirs);
	/* A short timeout can pass before the guest starts, so the task may be over after this. */
	return result < 0 ? -1 : await_start_or_end(task, err);
}

/* POOL is NULL unless the request is for a run. */
static int begin(struct request request, const struct pool_use *pool, struct api_listener listener,
		 struct vmm_task **started, struct error *err)
{
	struct vmm_task *task = calloc(1, sizeof(*task));
	struct run_request *run = pool ? request.body : NULL;

	if (!task)
		return fail(err, "out of memory");
	rpc_init(&task->rpc, listener);
	task->fds = TASK_FDS_NONE;
	if (evidence_open(&task->evidence, run, err) < 0 || start(task, request, pool, err) < 0) {
		evidence_cancel(&task->evidence);
		vmm_task_free(task);
		return -1;
	}
	*started = task;
	return 0;
}

int task_begin(struct request request, struct api_listener listener, struct vmm_task **started,
	       struct error *err)
{
	return begin(request, NULL, listener, started, err);
}

int vmm_run(const struct vmm_config *config, const struct vmm_command *command,
	    struct vmm_task **started, struct vmm_error *error)
{
	struct run_request request = { 0 };
	AUTO_END_POOL_USE struct pool_use pool = { .directory = -1 };
	struct environment selected;
	struct error err;

	*started = NULL;
	if (api_take(&request.config, sizeof(request.config), config, &err) < 0 ||
	    api_take(&request.command, sizeof(request.command), command, &err) < 0 ||
	    pool_use_begin(&pool, &request.config, &request.command, FOR_RUN, &err) < 0 ||
	    images_provide(&request.config, &err) < 0)
		return api_result(-1, &err, error);
	request.config.host_environment =
		environment_select(&request.config, request.config.host_environment, &selected);
	records_free_name(request.config.name);
	struct api_listener listener = { request.config.warn, request.config.warn_context };
	if (begin(REQUEST_OF(run_request, &request), &pool, listener, started, &err) < 0)
		return api_result(-1, &err, error);
	pool_use_refill(&pool);
	return 0;
}

static int begin_in(struct vmm_sandbox *sandbox, struct request request, struct vmm_task **started,
		    struct vmm_error *error)
{
	struct error err;

	*started = NULL;

	return api_result(task_begin(request, sandbox->listener, started, &err), &err, error);
}

int vmm_exec(struct vmm_sandbox *sandbox, const struct vmm_command *command,
	     struct vmm_task **started, struct vmm_error *error)
{
	struct exec_request request = { .to = api_address(sandbox) };
	struct error err;

	*started = NULL;
	if (api_take(&request.command, sizeof(request.command), command, &err) < 0)
		return api_result(-1, &err, error);
	return begin_in(sandbox, REQUEST_OF(exec_request, &request), started, error);
}

int vmm_exec_attached(struct vmm_sandbox *sandbox, const struct vmm_command *command,
		      struct vmm_task **attached, struct vmm_error *error)
{
	struct exec_attached_request request = { .to = api_address(sandbox) };
	struct error err;

	*attached = NULL;
	if (api_take(&request.command, sizeof(request.command), command, &err) < 0)
		return api_result(-1, &err, error);
	return begin_in(sandbox, REQUEST_OF(exec_attached_request, &request), attached, error);
}

int vmm_attach(struct vmm_sandbox *sandbox, uint64_t id, struct vmm_task **attached,
	       struct vmm_error *error)
{
	return begin_in(sandbox, REQUEST(attach_request, api_address(sandbox), .task = id),
			attached, error);
}

int vmm_feed(struct vmm_sandbox *sandbox, uint64_t id, unsigned flags, struct vmm_task **feeder,
	     struct vmm_error *error)
{
	return begin_in(sandbox,
			REQUEST(feed_request, api_address(sandbox), .task = id, .flags = flags),
			feeder, error);
}

int vmm_dial(struct vmm_sandbox *sandbox, uint16_t port, struct vmm_task **started,
	     struct vmm_error *error)
{
	return begin_in(sandbox, REQUEST(dial_request, api_address(sandbox), .port = port), started,
			error);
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
	return stream >= 0 && stream < 3 ? fd_take(&task->fds.stdio[stream]) : -1;
}

bool vmm_task_has_console(const struct vmm_task *task)
{
	return task->has_console;
}

int vmm_task_fd(const struct vmm_task *task)
{
	return task->fds.done;
}

static void send_control(const struct vmm_task *task, struct control control)
{
	int saved = errno;

	message_send(task->rpc.helper.socket, &control, sizeof(control), NULL, 0);
	errno = saved;
}

void vmm_task_signal(struct vmm_task *task, int number)
{
	send_control(task, (struct control){ .kind = CONTROL_SIGNAL, .signal = number });
}

void vmm_task_resize(struct vmm_task *task, uint16_t rows, uint16_t columns)
{
	send_control(task,
		     (struct control){ .kind = CONTROL_RESIZE, .rows = rows, .columns = columns });
}

void vmm_task_kill(struct vmm_task *task)
{
	send_control(task, (struct control){ .kind = CONTROL_KILL });
}

/* If the command itself has failed, incomplete evidence is only a warning. */
static void collect_evidence(struct vmm_task *task)
{
	const struct api_listener *listener = &task->rpc.listener;
	struct vmm_error failure;
	struct error err;

	if (api_result(evidence_wait(&task->evidence, &err), &err, &failure) < 0) {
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

	while (!task->is_over)
		if (api_result(await_start_or_end(task, &err), &err, &task->error) < 0)
			task->is_over = true;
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
	close_descriptors(&task->fds);
	for (size_t i = 0; i < task->timing_count; i++)
		free((char *)task->timings[i].name);
	free(task->console);
	free(task);
}
