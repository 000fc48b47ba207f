#include "replies.h"

#include "free_space.h"
#include "status.h"

static void warn(const struct client *client, const char *text)
{
	reply_text(client->socket, REPLY_WARNING, 0, "%s", text);
}

static void send_outcome(const struct sandbox *sandbox, struct client *client,
			 const struct outcome *outcome)
{
	if (outcome->show_console)
		reply_send(client->socket, &sandbox->ending.console, -1);
	if (client->wait == WAIT_JOB)
		reply_with_pidfd(client->socket, outcome->kind, outcome->value, outcome->why.text);
	else
		reply_text(client->socket, outcome->kind, outcome->value, "%s", outcome->why.text);
	client->wait = WAIT_NOTHING;
}

/* For a client that has no use for an exit status, whatever has ended the task is an error. */
static void send_as_error(const struct sandbox *sandbox, struct client *client, struct outcome why)
{
	if (why.kind != REPLY_ERROR) {
		why.kind = REPLY_ERROR;
		why.value = why.value == STATUS_NOT_FOUND    ? VMM_ERROR_NO_COMMAND
			    : why.value == STATUS_CANNOT_RUN ? VMM_ERROR_CANNOT_RUN
							     : VMM_ERROR_GUEST;
	}
	if (!why.why.text[0])
		error_set(&why.why, 0, "the command was ended before it had started");
	send_outcome(sandbox, client, &why);
}

static void explain_network(const struct sandbox *sandbox, int socket, uint64_t since_ms)
{
	if (sandbox->network.config)
		advice_explain(&sandbox->network.advice, since_ms, socket);
	else if (sandbox->tasks.unrouted_at_ms >= since_ms)
		advice_explain_absence(&sandbox->network.advice, socket);
}

/* Tells of the limits and refusals that the command may have suffered from. */
static void warn_of_limits(const struct sandbox *sandbox, const struct client *client,
			   const struct task *task)
{
	const struct wire_limit_counters *counters = &task->counters;
	int socket = client->socket;

	advice_warn_of_secrets(&sandbox->network.advice, task->started_at_ms, socket);
	if (task->outcome.kind != REPLY_EXIT || task->outcome.value)
		explain_network(sandbox, socket, task->started_at_ms);
	if (counters->oom_kills)
		reply_text(socket, REPLY_OOM_KILLS, counters->oom_kills,
			   "the guest ran out of memory, and killed %lu of its processes; see "
			   "`--memory`",
			   counters->oom_kills);
	if (counters->refused_forks)
		reply_text(socket, REPLY_REFUSED_FORKS, counters->refused_forks,
			   "the guest reached its limit on processes, and refused %lu more; see "
			   "`--pids`",
			   counters->refused_forks);
	if (free_space_is_exhausted(sandbox->writer.directory.parent))
		warn(client, HOME_IN_WORDS " is full, so the guest's writes fail");
}

static void send_task_outcome(const struct sandbox *sandbox, struct client *client)
{
	uint64_t missed = client->missed_bytes;

	if (missed)
		reply_text(
			client->socket, REPLY_WARNING, 0,
			"%lu bytes of output are missing: only the last %lu KiB of each stream is "
			"kept",
			missed, SESSION_BACKLOG_BYTES / KIB);
	warn_of_limits(sandbox, client, client->task);
	send_outcome(sandbox, client, &client->task->outcome);
}

static void reply_about_task(const struct sandbox *sandbox, struct client *client)
{
	const struct task *task = client->task;

	if (client->awaits_start && task->running) {
		reply_text(client->socket, REPLY_STARTED, task->id, "%s", "");
		client->awaits_start = false;
	}
	if ((client->wait == WAIT_RUNNING && task->running) ||
	    (client->wait == WAIT_FED && (!client->attachment || task->finished)) ||
	    (client->wait == WAIT_KILLED && (task->finished || task_is_given_up(task))))
		client_finish(client, 0, -1, NULL);
	else if ((client->wait == WAIT_RUNNING || client->awaits_start) && task->finished)
		send_as_error(sandbox, client, task->outcome);
	else if (task->finished && !client->attachment)
		send_task_outcome(sandbox, client);
}

/* Whoever has ended the guest is told what it could not write, in place of a success. */
static struct outcome add_losses(const struct sandbox *sandbox, const struct client *client,
				 struct outcome outcome)
{
	const struct outcome *loss = sandbox_loss(sandbox);
	bool is_success = outcome.kind == REPLY_EXIT && !outcome.value;

	if (loss && outcome.why.text[0] && outcome.kind != REPLY_EXIT)
		warn(client, outcome.why.text);
	if (loss)
		return *loss;
	if (sandbox->lost_writes.is_unflushed && is_success)
		return outcome_of(REPLY_ERROR, VMM_ERROR_GUEST, LOST_WRITES_UNFLUSHED);
	if (sandbox->lost_writes.is_unflushed)
		warn(client, LOST_WRITES_UNFLUSHED);
	return outcome;
}

static void reply_to_stop(const struct sandbox *sandbox, struct client *client)
{
	if (sandbox->ending.how == GUEST_FAILED)
		warn(client, sandbox->ending.why.why.text);
	struct outcome outcome = add_losses(sandbox, client, outcome_of(REPLY_EXIT, 0, ""));
	send_outcome(sandbox, client, &outcome);
}

static void reply_if_due(const struct job *job, struct client *client)
{
	const struct sandbox *sandbox = job->sandbox;

	if (client->wait == WAIT_NOTHING)
		return;
	if (client->task)
		reply_about_task(sandbox, client);
	else if ((client->wait == WAIT_JOB &&
		  (job->phase == JOB_NONE || job->phase == JOB_IN_POOL)) ||
		 (client->wait == WAIT_READY && sandbox_is_up(sandbox)))
		client_finish(client, 0, -1, NULL);
	else if (client->wait == WAIT_READY && !sandbox->guest)
		send_as_error(sandbox, client, sandbox->ending.why);
	else if (client->wait == WAIT_STOPPED && !sandbox->guest)
		reply_to_stop(sandbox, client);
}

void replies_send_due(struct job *job)
{
	FOR_EACH_IN (client, &job->sandbox->clients)
		reply_if_due(job, client);
	clients_sweep(&job->sandbox->clients);
}

static void reply_to_job(const struct job *job, struct client *client, int result,
			 const struct error *err)
{
	const struct sandbox *sandbox = job->sandbox;
	const struct outcome *outcome = job->outcome.known ? &job->outcome : &sandbox->ending.why;

	if (result < 0)
		reply_text(client->socket, REPLY_WARNING, 0, "%s; try `vmm gc`", err->text);
	reply_text(client->socket, REPLY_TIMING, clock_now_ns(), "sandbox removed");
	if (job->task && job->task->finished)
		warn_of_limits(sandbox, client, job->task);
	else if (outcome->kind != REPLY_EXIT)
		explain_network(sandbox, client->socket, sandbox->record.created_at_ms);
	struct outcome with_losses = add_losses(sandbox, client, *outcome);
	if (sandbox->is_run)
		send_outcome(sandbox, client, &with_losses);
	else
		send_as_error(sandbox, client, with_losses);
}

static void reply_to_removal(const struct sandbox *sandbox, const struct client *client)
{
	struct outcome outcome = add_losses(sandbox, client, outcome_of(REPLY_EXIT, 0, ""));

	if (outcome.kind == REPLY_EXIT)
		outcome.value = true; /* This tells a check_request that it has been removed. */
	else
		error_prefix(&outcome.why, "the sandbox %s is removed, but ",
			     sandbox_name(sandbox));
	reply_with_pidfd(client->socket, outcome.kind, outcome.value, outcome.why.text);
}

void replies_send_last(struct job *job, int result, const struct error *err)
{
	struct sandbox *sandbox = job->sandbox;

	FOR_EACH_IN (client, &sandbox->clients) {
		reply_if_due(job, client);
		if (client->wait == WAIT_JOB)
			reply_to_job(job, client, result, err);
		else if (client->wait == WAIT_REMOVED && result < 0)
			client_finish(client, result, -1, err);
		else if (client->wait == WAIT_REMOVED)
			reply_to_removal(sandbox, client);
		else if (client->wait == WAIT_KILLED)
			client_finish(client, 0, -1, NULL);
		else if (client->wait == WAIT_TURN)
			send_as_error(sandbox, client, sandbox->ending.why);
		else if (client->wait != WAIT_NOTHING && client->wait != WAIT_REQUEST)
			send_outcome(sandbox, client, &sandbox->ending.why);
	}
}
