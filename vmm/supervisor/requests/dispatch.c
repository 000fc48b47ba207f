#include "dispatch.h"

#include "fd.h"
#include "message.h"
#include "sandbox_requests.h"
#include "task_requests.h"

/* What a request needs, or else it is refused. Each level includes the levels before it. */
enum need {
	NEED_NOTHING,
	NEED_RECORD,	   /* The record is not damaged, and the sandbox is not being removed. */
	NEED_MEMORY,	   /* There is a guest, or the checkpoint of one. */
	NEED_GUEST,	   /* A sandbox that sleeps is woken for the request. */
	NEED_ACTIVE_GUEST, /* The guest is not being stopped. */
};

/* When a request may run. Each level also waits for the levels before it. */
enum turn {
	TURN_ANY,     /* Only a sandbox that is falling asleep makes it wait. */
	TURN_SETTLED, /* The guest is not about to come or to go. */
	TURN_UNSAVED, /* No snapshot is being made. */
	TURN_BOOTED,  /* The guest has finished booting. */
};

static const struct handler {
	const struct request_type *type;
	handler_fn *handle;
	enum need need;
	enum turn turn;
} handlers[] = {
	/* clang-format off */
	{ &check_request_type,		 handle_check,		 NEED_NOTHING,	    TURN_ANY },
	{ &claim_request_type,		 handle_claim,		 NEED_NOTHING,	    TURN_ANY },
	{ &remove_request_type,		 handle_remove,		 NEED_NOTHING,	    TURN_ANY },
	{ &tether_request_type,		 handle_tether,		 NEED_RECORD,	    TURN_ANY },
	{ &copy_result_request_type,	 handle_copy_result,	 NEED_RECORD,	    TURN_ANY },
	{ &start_request_type,		 handle_start,		 NEED_RECORD,	    TURN_UNSAVED },
	{ &stop_request_type,		 handle_stop,		 NEED_RECORD,	    TURN_UNSAVED },
	{ &update_request_type,		 handle_update,		 NEED_RECORD,	    TURN_UNSAVED },
	{ &list_tasks_request_type,	 handle_list_tasks,	 NEED_MEMORY,	    TURN_ANY },
	{ &stats_request_type,		 handle_stats,		 NEED_MEMORY,	    TURN_ANY },
	{ &connect_request_type,	 handle_connect,	 NEED_MEMORY,	    TURN_SETTLED },
	{ &attach_request_type,		 handle_attach,		 NEED_GUEST,	    TURN_SETTLED },
	{ &feed_request_type,		 handle_feed,		 NEED_GUEST,	    TURN_SETTLED },
	{ &signal_request_type,		 handle_signal,		 NEED_GUEST,	    TURN_SETTLED },
	{ &exec_request_type,		 handle_exec,		 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &exec_background_request_type, handle_exec_background, NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &exec_attached_request_type,	 handle_exec_attached,	 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &copy_in_request_type,	 handle_copy,		 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &copy_out_request_type,	 handle_copy,		 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &file_request_type,		 handle_file,		 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &dial_request_type,		 handle_dial,		 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &arrange_request_type,	 handle_arrange,	 NEED_ACTIVE_GUEST, TURN_SETTLED },
	{ &snapshot_request_type,	 handle_snapshot,	 NEED_ACTIVE_GUEST, TURN_BOOTED },
	{ &sleep_request_type,		 handle_sleep,		 NEED_ACTIVE_GUEST, TURN_BOOTED },
	{ &migrate_request_type,	 handle_migrate,	 NEED_ACTIVE_GUEST, TURN_BOOTED },
	/* clang-format on */
};

static const struct handler *find_handler(const struct request_type *type)
{
	FOR_EACH (handler, handlers)
		if (handler->type == type)
			return handler;
	return NULL;
}

/* A sleeper need not wake to be put to sleep, and a disk can be saved without a guest. */
static enum need need_of(const struct sandbox *sandbox, const struct handler *handler,
			 const void *body)
{
	bool sleeps = sandbox->state == STATE_SLEEPING;

	if (handler->type == &sleep_request_type && sleeps)
		return NEED_MEMORY;
	if (handler->type != &snapshot_request_type || sandbox->guest)
		return handler->need;
	uint64_t flags = ((const struct snapshot_request *)body)->flags;
	return flags & VMM_SNAPSHOT_DISK_ONLY && (!sleeps || flags & SNAPSHOT_FOR_DIFF)
		       ? NEED_RECORD
		       : handler->need;
}

static int check_need(const struct sandbox *sandbox, enum need need, struct error *err)
{
	const char *name = sandbox_name(sandbox), *reason = sandbox->writer.reason;
	enum state state = sandbox->state;

	if (need >= NEED_RECORD && state_is_being_removed(state))
		return fail_as(err, VMM_ERROR_NOT_FOUND, "the sandbox %s is gone: %s", name,
			       sandbox->ending.why.why.text);
	if (need >= NEED_RECORD && sandbox->record.is_spare)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s waits in the pool %s; take it with `--pool`", name,
			       sandbox->record.config.pool);
	if (need >= NEED_RECORD && sandbox->record.damaged)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s is dead (%s); remove it with: `vmm rm %s`", name,
			       reason, name);
	if (need >= NEED_MEMORY && state == STATE_STOPPED)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s is stopped; start it with: `vmm start %s`", name,
			       name);
	if (need >= NEED_MEMORY && (state == STATE_DEAD || state == STATE_CRASHED))
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s %s (%s); start it again with: `vmm start %s`", name,
			       state == STATE_DEAD ? "is dead" : "has crashed", reason, name);
	if (need >= NEED_ACTIVE_GUEST && state == STATE_STOPPING)
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping", name);
	return 0;
}

static bool must_wait(const struct sandbox *sandbox, enum turn turn)
{
	enum state state = sandbox->state;
	bool is_unsettled = state == STATE_NEW || state == STATE_RESTORING ||
			    sandbox_is_losing_guest(sandbox) || sandbox_must_stay_asleep(sandbox);

	return state == STATE_FALLING_ASLEEP || (turn >= TURN_SETTLED && is_unsettled) ||
	       (turn >= TURN_UNSAVED && save_is_under_way(&sandbox->save)) ||
	       (turn >= TURN_BOOTED && state == STATE_STARTING);
}

static int dispatch(struct call call, struct request request, struct error *err)
{
	const struct handler *handler = find_handler(request.type);
	const struct sandbox *sandbox = call.sandbox;

	if (!handler)
		return fail_as(err, VMM_ERROR_INTERNAL, "that request is for a new supervisor");
	const char *id = request_address(request)->id;
	if (id && sandbox->record.id && strcmp(id, sandbox->record.id) != 0)
		return record_refuse_replaced(sandbox_name(sandbox), err);
	enum need need = need_of(sandbox, handler, request.body);
	if (check_need(sandbox, need, err) < 0)
		return -1;
	if (need >= NEED_ACTIVE_GUEST && request.type != &copy_out_request_type &&
	    job_is_interrupted(call.job))
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping",
			       sandbox_name(sandbox));
	if (must_wait(sandbox, handler->turn)) {
		call.client->wait = WAIT_TURN;
		return 0;
	}
	if (need >= NEED_GUEST && sandbox->state == STATE_SLEEPING)
		return handle_by_waking(call, err);
	return handler->handle(call, request.body, err);
}

static void attempt(struct job *job, struct client *client)
{
	struct error err;

	client->wait = WAIT_REQUEST;
	int result = dispatch((struct call){ job->sandbox, job, client }, client->request, &err);
	if (result < 0 || client->wait == WAIT_REQUEST)
		client_finish(client, result, -1, &err);
	/* The client must see the descriptors close that the handler has not taken. */
	if (client->wait != WAIT_TURN)
		request_free(&client->request);
}

void dispatch_request(struct job *job, struct client *client, struct request request)
{
	client->request = request;
	client->done = supervisor_request_take_done(request);
	client->wait = WAIT_NOTHING;
	/* A client that has given up waiting for this reply takes it that nothing was done. */
	if (reply_text(client->socket, REPLY_ACCEPTED, 0, "%s", "") == 0)
		attempt(job, client);
}

bool dispatch_retry(struct job *job)
{
	bool has_handled_any = false;

	FOR_EACH_IN (client, &job->sandbox->clients) {
		if (client->wait != WAIT_TURN)
			continue;
		attempt(job, client);
		has_handled_any |= client->wait != WAIT_TURN;
	}
	return has_handled_any;
}

static void receive_request(struct job *job, struct client *client)
{
	struct request request;
	struct error err;
	int result = request_receive(client->socket, supervisor_request_types, &request, &err);

	if (result > 0) {
		dispatch_request(job, client, request);
		return;
	}
	request_free(&request);
	client->wait = WAIT_NOTHING;
	if (result < 0)
		reply_text(client->socket, REPLY_ERROR, VMM_ERROR_INTERNAL,
			   "%s; after an upgrade, stop the sandbox and start it", err.text);
}

static void control_task(struct task *task, const struct control *control)
{
	if (control->kind == CONTROL_KILL)
		task_kill(task);
	else if (control->kind == CONTROL_SIGNAL)
		task_signal(task, control->signal);
	else if (control->kind == CONTROL_RESIZE)
		task_resize(task, control->rows, control->columns);
}

static void handle_hangup(struct job *job, struct client *client)
{
	if (client->wait == WAIT_JOB)
		job_control(job, &(struct control){ .kind = CONTROL_KILL });
	else if (client->wait == WAIT_TASK)
		task_abandon(client->task, "its caller has gone");
	else if (client->wait == WAIT_TETHER)
		job->sandbox->clients.has_lost_tether = true;
	client->wait = WAIT_NOTHING;
}

static void receive_control(struct job *job, struct client *client)
{
	struct control control;

	if (message_receive(client->socket, &control, sizeof(control), NULL, 0) != sizeof(control))
		handle_hangup(job, client);
	else if (control.kind == CONTROL_SIGNAL && (control.signal <= 0 || control.signal >= NSIG))
		return;
	else if (client->wait == WAIT_JOB)
		job_control(job, &control);
	else if (client->wait == WAIT_TASK || client_is_attached(client))
		control_task(client->task, &control);
}

void dispatch_receive(struct job *job)
{
	struct sandbox *sandbox = job->sandbox;

	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->is_readable && client->wait == WAIT_REQUEST)
			receive_request(job, client);
		else if (client->is_readable)
			receive_control(job, client);
	}
	clients_accept(&sandbox->clients, sandbox->writer.directory.listener);
}
