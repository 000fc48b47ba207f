#include "task_requests.h"

/* Readers of output and feeders of input each get half of the session's attachments. */
#define MAX_ATTACHED (SESSION_MAX_ATTACHMENTS / 2)

/* STDIO is NULL for a background command. Returns NULL on failure. */
static struct task *add_task(struct sandbox *sandbox, struct task_spec *spec, int stdio[3],
			     struct error *err)
{
	if (!sandbox->guest->has_agent) {
		(void)fail_as(err, VMM_ERROR_STATE,
			      "the sandbox %s runs its own init, and so takes no commands",
			      sandbox_name(sandbox));
		return NULL;
	}
	if (sandbox->tasks.next_id >= sandbox->record.next_task &&
	    sandbox_write_record(sandbox, err) < 0)
		return NULL;
	struct task *task = tasks_add(&sandbox->tasks, spec, stdio, err);
	return task && tasks_log(task, spec, err) == 0 ? task : NULL;
}

/* Starts a task that the client then waits for. TEXT goes with its id. */
static int start_task(struct call call, struct task_spec *spec, int stdio[3], const char *text,
		      struct error *err)
{
	struct task *task = add_task(call.sandbox, spec, stdio, err);

	if (!task)
		return -1;
	client_follow(call.client, task->background ? WAIT_RUNNING : WAIT_TASK, task);
	reply_text(call.client->socket, REPLY_STARTED, task->id, "%s", text);
	return 0;
}

static int specify_command(const struct sandbox *sandbox, const struct vmm_command *command,
			   enum command_mode mode, struct task_spec *spec, struct error *err)
{
	if (sandbox->network.config &&
	    network_config_check_command(sandbox->network.config, command, err) < 0)
		return -1;
	return task_spec_of_command(spec, command, mode, &sandbox->record.command, err);
}

int handle_exec(struct call call, void *body, struct error *err)
{
	struct exec_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (specify_command(call.sandbox, &request->command, COMMAND_FOREGROUND, &spec, err) < 0)
		return -1;
	return start_task(call, &spec, request->fds.stdio, "", err);
}

int handle_exec_background(struct call call, void *body, struct error *err)
{
	const struct exec_background_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (specify_command(call.sandbox, &request->command, COMMAND_BACKGROUND, &spec, err) < 0)
		return -1;
	return start_task(call, &spec, NULL, "", err);
}

int handle_copy(struct call call, void *body, struct error *err)
{
	struct copy_request *request = body;
	bool is_inward = call.client->request.type == &copy_in_request_type;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };
	bool keeps_holes = is_inward && agent_keeps_holes(&call.sandbox->guest->agent);

	if (task_spec_of_copy(&spec, request, is_inward, &call.sandbox->record.command, err) < 0)
		return -1;
	return start_task(call, &spec, request->fds.stdio, keeps_holes ? REPLY_KEEPS_HOLES : "",
			  err);
}

int handle_copy_result(struct call call, void *body, struct error *err)
{
	return tasks_log_copy_result(&call.sandbox->tasks, body, err);
}

int handle_file(struct call call, void *body, struct error *err)
{
	struct file_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (task_spec_of_file(&spec, &request->file, &call.sandbox->record.command, err) < 0)
		return -1;
	return start_task(call, &spec, request->fds.stdio, "", err);
}

int handle_dial(struct call call, void *body, struct error *err)
{
	struct dial_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (task_spec_of_dial(&spec, request->port, &call.sandbox->record.command, err) < 0)
		return -1;
	return start_task(call, &spec, request->fds.stdio, "", err);
}

int handle_arrange(struct call call, void *body, struct error *err)
{
	struct arrange_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (task_spec_of_container_setup(&spec, request, err) < 0)
		return -1;
	return start_task(call, &spec, request->fds.stdio, "", err);
}

static int check_attached(const struct sandbox *sandbox, enum client_wait wait, struct error *err)
{
	if (clients_count(&sandbox->clients, wait) == MAX_ATTACHED)
		return fail_as(err, VMM_ERROR_STATE, "%d are attached already, which is the limit",
			       MAX_ATTACHED);
	return 0;
}

int handle_exec_attached(struct call call, void *body, struct error *err)
{
	struct exec_attached_request *request = body;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	if (specify_command(call.sandbox, &request->command, COMMAND_BACKGROUND, &spec, err) < 0 ||
	    check_attached(call.sandbox, WAIT_ATTACHED, err) < 0)
		return -1;
	struct task *task = add_task(call.sandbox, &spec, NULL, err);
	if (!task)
		return -1;
	client_attach(call.client, WAIT_ATTACHED, task, request->fds.stdio, false);
	call.client->awaits_start = true;
	return 0;
}

static struct task *find_task(struct sandbox *sandbox, uint64_t id, struct error *err)
{
	struct task *task = tasks_find(&sandbox->tasks, id);

	if (!task)
		(void)fail_as(err, VMM_ERROR_NOT_FOUND,
			      "the sandbox %s has no command %lu; see: `vmm ps %s`",
			      sandbox_name(sandbox), id, sandbox_name(sandbox));
	return task;
}

static struct task *find_background_task(struct sandbox *sandbox, uint64_t id, struct error *err)
{
	struct task *task = find_task(sandbox, id, err);

	if (!task || task->background)
		return task;
	(void)fail_as(err, VMM_ERROR_STATE,
		      "the command %u is not in the background, so its output is its caller's",
		      task->id);
	return NULL;
}

int handle_attach(struct call call, void *body, struct error *err)
{
	struct attach_request *request = body;
	struct task *task = find_background_task(call.sandbox, request->task, err);

	if (!task || check_attached(call.sandbox, WAIT_ATTACHED, err) < 0)
		return -1;
	client_attach(call.client, WAIT_ATTACHED, task, request->fds.stdio, false);
	reply_text(call.client->socket, REPLY_STARTED, task->id, "%s", "");
	return 0;
}

int handle_feed(struct call call, void *body, struct error *err)
{
	struct feed_request *request = body;
	struct task *task = find_background_task(call.sandbox, request->task, err);

	if (!task || check_attached(call.sandbox, WAIT_FED, err) < 0)
		return -1;
	if (task->finished)
		return fail_as(err, VMM_ERROR_NOT_FOUND, "the command %u has ended", task->id);
	if (!task->takes_input)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the command %u takes no input, or its input has ended", task->id);
	client_attach(call.client, WAIT_FED, task, request->fds.stdio,
		      request->flags & VMM_FEED_LAST);
	reply_text(call.client->socket, REPLY_STARTED, task->id, "%s", "");
	return 0;
}

int handle_signal(struct call call, void *body, struct error *err)
{
	const struct signal_request *request = body;
	struct sandbox *sandbox = call.sandbox;
	struct task *task = find_task(sandbox, request->task, err);

	/* A command can finish and leave processes behind, as a fork bomb does at once. */
	if (request->signal == SIGKILL && request->task < sandbox->tasks.next_id &&
	    (!task || task->finished)) {
		agent_purge(&sandbox->guest->agent, (uint32_t)request->task);
		return 0;
	}
	if (!task)
		return -1;
	if (!request->signal || request->signal >= NSIG)
		return fail_as(err, VMM_ERROR_INVALID, "there is no signal with that number");
	if (request->signal != SIGKILL) {
		task_signal(task, (int)request->signal);
		return 0;
	}
	task_kill(task);
	client_follow(call.client, WAIT_KILLED, task);
	return 0;
}
