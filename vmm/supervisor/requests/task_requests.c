/* The orders that start a task, or are about one. */
#include "fd.h"
#include "reply.h"
#include "sandbox.h"

#define MAX_ATTACHED \
	(SANDBOX_MAX_CLIENTS / 4) /* and as many feeds, which leaves room for the rest */

static int prepare_to_attach(struct sandbox *sandbox, const struct request *request,
			     struct error *err)
{
	enum client_wait kind = request->kind == ORDER_FEED ? WAIT_FED : WAIT_ATTACHED;
	size_t attached = 0;

	FOR_EACH_IN (other, &sandbox->clients)
		attached += other->wait == kind;
	if (attached == MAX_ATTACHED)
		return fail_as(err, VMM_ERROR_STATE, "%d are attached already, which is the limit",
			       MAX_ATTACHED);
	for (int i = 0; i < 3; i++)
		if (fd_set_nonblocking(request->fds[REQUEST_STDIO + i]) < 0)
			return fail_errno(err, "cannot set up the command's streams");
	return 0;
}

static void attach(struct client *client, struct task *task, struct request *request)
{
	int *stdio = request->fds + REQUEST_STDIO;

	for (int i = 0; i < 2; i++)
		client->readers[i] =
			(struct backlog_reader){ &task->backlogs[i],
						 .fd = fd_take(&stdio[WIRE_STDOUT + i]) };
	if (task->takes_input)
		client->input = fd_take(&stdio[WIRE_STDIN]);
	client_follow(client, WAIT_ATTACHED, task);
}

int orders_exec(struct sandbox *sandbox, struct client *client, struct request *request,
		struct error *err)
{
	bool attaches = request->kind == ORDER_EXEC_ATTACHED;

	if (!sandbox->guest->has_agent)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s runs its own init, and so takes no commands",
			       sandbox->directory.name);
	if (sandbox->network.terms &&
	    terms_check_command(sandbox->network.terms, &request->command, err) < 0)
		return -1;
	if (attaches && prepare_to_attach(sandbox, request, err) < 0)
		return -1;
	if (sandbox->tasks.next_id >= sandbox->record.next_task && lifecycle_save(sandbox, err) < 0)
		return -1;
	struct task *task = tasks_add(&sandbox->tasks, request, &sandbox->record.command, err);
	if (!task || tasks_log(task, request, err) < 0)
		return -1;
	client->awaits_start = attaches;
	if (attaches) {
		attach(client, task, request);
		return 0;
	}
	client_follow(client, task->background ? WAIT_RUNNING : WAIT_TASK, task);
	reply_text(client->socket, REPLY_STARTED, task->id, "%s",
		   request->kind == ORDER_COPY_IN && agent_keeps_holes(&sandbox->guest->agent)
			   ? REPLY_KEEPS_HOLES
			   : "");
	return 0;
}

static struct task *find_task(struct sandbox *sandbox, uint64_t id, struct error *err)
{
	struct task *task = tasks_find(&sandbox->tasks, id);

	if (!task)
		(void)fail_as(err, VMM_ERROR_NOT_FOUND,
			      "the sandbox %s has no command %lu; see: vmm ps %s",
			      sandbox->directory.name, id, sandbox->directory.name);
	return task;
}

static struct task *find_to_attach(struct sandbox *sandbox, const struct request *request,
				   struct error *err)
{
	struct task *task = find_task(sandbox, request->task, err);

	if (task && !task->background) {
		(void)fail_as(err, VMM_ERROR_STATE,
			      "the command %u is not in the background, so its output is its "
			      "caller's",
			      task->id);
		return NULL;
	}
	return task && prepare_to_attach(sandbox, request, err) == 0 ? task : NULL;
}

int orders_attach(struct sandbox *sandbox, struct client *client, struct request *request,
		  struct error *err)
{
	struct task *task = find_to_attach(sandbox, request, err);

	if (!task)
		return -1;
	attach(client, task, request);
	reply_text(client->socket, REPLY_STARTED, task->id, "%s", "");
	return 0;
}

int orders_feed(struct sandbox *sandbox, struct client *client, struct request *request,
		struct error *err)
{
	struct task *task = find_to_attach(sandbox, request, err);

	if (!task)
		return -1;
	if (task->finished)
		return fail_as(err, VMM_ERROR_NOT_FOUND, "the command %u has ended", task->id);
	if (!task->takes_input)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the command %u takes no input, or its input has ended", task->id);
	client->input = fd_take(&request->fds[REQUEST_STDIO + WIRE_STDIN]);
	client->ends_input = request->flags & VMM_FEED_LAST;
	client_follow(client, WAIT_FED, task);
	reply_text(client->socket, REPLY_STARTED, task->id, "%s", "");
	return 0;
}

int orders_signal(struct sandbox *sandbox, struct client *client, struct request *request,
		  struct error *err)
{
	struct task *task = find_task(sandbox, request->task, err);

	/* A fork bomb's first process is among the first to go. */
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
	client_follow(client, WAIT_KILLED, task);
	return 0;
}
