#include "fd.h"
#include "reply.h"
#include "sandbox.h"

static const char *name_of(const struct sandbox *sandbox)
{
	return sandbox->directory.name;
}

static int check_is_ours(const struct sandbox *sandbox, struct error *err)
{
	if (!sandbox->moved_to[0])
		return 0;
	return fail_as(
		err, VMM_ERROR_STATE,
		"the sandbox %s may be running at %s, to which a migration was cut short; if it "
		"is, use vmm rm %s here, and if not, vmm wake --force %s",
		name_of(sandbox), sandbox->moved_to, name_of(sandbox), name_of(sandbox));
}

/* Keeps the request for orders_resume(). */
static int park(struct client *client, struct request *request, struct error *err)
{
	if (!client->parked) {
		client->parked = malloc(sizeof(*request));
		if (!client->parked)
			return fail(err, "out of memory");
		*client->parked = *request;
		*request = (struct request){ .fds = { -1, -1, -1, -1 } };
	}
	client->wait = WAIT_TURN;
	return 0;
}

static int park_and_wake(struct sandbox *sandbox, struct client *client, struct request *request,
			 struct error *err)
{
	if (sandbox->slumber.has_failed)
		return fail_as(err, (int)sandbox->ending.value, "%s", sandbox->ending.why.text);
	return check_is_ours(sandbox, err) < 0 || park(client, request, err) < 0
		       ? -1
		       : sleep_wake(sandbox, NULL, err);
}

static int tend(struct sandbox *sandbox, struct client *client, struct request *request,
		struct error *err)
{
	(void)request;
	(void)err;
	lifecycle_advance(sandbox);
	if (sandbox->goal == GOAL_REMOVE)
		client->wait = WAIT_REMOVED;
	return 0;
}

static int start(struct sandbox *sandbox, struct client *client, struct request *request,
		 struct error *err)
{
	if (sandbox->guest ? sandbox->goal != GOAL_RUN : !sandbox->record.is_persistent)
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping",
			       name_of(sandbox));
	if (!sandbox->guest && request->flags & VMM_WAKE_FORCE)
		sandbox->moved_to[0] = '\0';
	if (!sandbox->guest && check_is_ours(sandbox, err) < 0)
		return -1;
	client->wait = WAIT_READY;
	if (sandbox->guest)
		return 0;
	return sleep_is_on(sandbox) ? sleep_wake(sandbox, request, err)
				    : lifecycle_start(sandbox, request, err);
}

static int stop(struct sandbox *sandbox, struct client *client, struct request *request,
		struct error *err)
{
	static const char why[] = "the sandbox was stopped";
	uint64_t grace_ms = request->grace_ms;

	/* Only the guest can write out what it holds. */
	if (sleep_is_on(sandbox) && park_and_wake(sandbox, client, request, err) < 0) {
		if (grace_ms) {
			text_append(err->text, sizeof(err->text),
				    "; to drop its memory, use vmm stop --timeout 0 %s",
				    name_of(sandbox));
			return -1;
		}
		reply_text(client->socket, REPLY_WARNING, 0, "its memory is lost, since %s",
			   err->text);
		sleep_discard(sandbox, "the sandbox was stopped while it slept");
		client->wait = WAIT_ORDER;
	}
	if (client->wait == WAIT_TURN)
		return 0;
	if (sandbox->guest)
		client->wait = WAIT_STOPPED;
	else if (sandbox->record.lost_write)
		return fail(err, "%s", sandbox->record.lost_write);
	if (!job_interrupt(sandbox, grace_ms, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why)))
		lifecycle_stop(sandbox, grace_ms, why);
	return 0;
}

static int update(struct sandbox *sandbox, struct client *client, struct request *request,
		  struct error *err)
{
	const struct vmm_config *changes = &request->config;

	if (update_sandbox(sandbox, changes, err) < 0)
		return -1;
	if ((sandbox->guest || sleep_is_on(sandbox)) && request_wants_gateway(changes) &&
	    sandbox->network.terms->warning.text[0])
		reply_text(client->socket, REPLY_WARNING, 0, "%s",
			   sandbox->network.terms->warning.text);
	if ((sandbox->guest || sleep_is_on(sandbox)) &&
	    (changes->cpus || changes->memory_bytes || changes->disk_bytes))
		reply_text(client->socket, REPLY_WARNING, 0,
			   "--cpus, --memory and --disk-size take effect when the sandbox next "
			   "starts");
	return 0;
}

static int remove_sandbox(struct sandbox *sandbox, struct client *client, struct request *request,
			  struct error *err)
{
	struct outcome why = outcome_of(REPLY_ERROR, VMM_ERROR_STATE, "the sandbox was removed");

	(void)err;
	sandbox->removes_volumes |= request->flags & VMM_REMOVE_VOLUMES;
	client->wait = WAIT_REMOVED;
	if (!job_interrupt(sandbox, 0, why))
		lifecycle_remove(sandbox, why);
	return 0;
}

static int tether(struct sandbox *sandbox, struct client *client, struct request *request,
		  struct error *err)
{
	(void)sandbox;
	(void)request;
	(void)err;
	client->wait = WAIT_TETHER;
	reply_text(client->socket, REPLY_STARTED, 0, "%s", "");
	return 0;
}

static int answer_with(struct client *client, const char *text, size_t size, struct error *err)
{
	AUTO_CLOSE int file = fd_holding(text, size);

	if (file < 0)
		return fail_errno(err, "cannot make a file in memory");
	reply_send(client->socket, &(struct reply){ .kind = REPLY_EXIT }, file);
	client->wait = WAIT_NOTHING;
	return 0;
}

static int list_tasks(struct sandbox *sandbox, struct client *client, struct request *request,
		      struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	(void)request;
	int result = sandbox->guest ? tasks_list(&sandbox->tasks, &text, &size, err)
				    : sleep_list_tasks(sandbox, &text, &size, err);
	return result < 0 ? -1 : answer_with(client, text, size, err);
}

static int measure(struct sandbox *sandbox, struct client *client, struct request *request,
		   struct error *err)
{
	AUTO_FREE char *text = NULL;
	struct vmm_stats stats;
	size_t size;

	(void)request;
	usage_measure(sandbox, &stats);
	return fields_write(stats_fields, &stats, &text, &size, err) < 0
		       ? -1
		       : answer_with(client, text, size, err);
}

static int connect_peer(struct sandbox *sandbox, struct client *client, struct request *request,
			struct error *err)
{
	(void)client;
	if (!guest_can_be_called(sandbox->guest))
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is starting",
			       name_of(sandbox));
	return peers_answer(&sandbox->network, request, err);
}

static int note_copy(struct sandbox *sandbox, struct client *client, struct request *request,
		     struct error *err)
{
	(void)client;
	return tasks_log_contents(&sandbox->tasks, request, err);
}

static int save(struct sandbox *sandbox, struct client *client, struct request *request,
		struct error *err)
{
	if (request->kind == ORDER_SLEEP && sleep_is_on(sandbox))
		return 0;
	client->wait = WAIT_SAVED;
	return saving_begin(sandbox, request, err);
}

/* Each includes those before it. */
enum need {
	NEED_NOTHING,
	NEED_RECORD, /* that is whole, and of a sandbox that is not on its way out */
	NEED_LIFE,   /* a guest, or the checkpoint of one */
	NEED_GUEST,
	NEED_STAYING_GUEST,
};

/* What a request waits for. Likewise. */
enum turn {
	TURN_NOW,
	TURN_STAYING, /* until the guest is neither being restored nor being taken away */
	TURN_ALONE,   /* nor being saved at all */
	TURN_BOOTED,
};

static const struct handler {
	order_fn *obey;
	enum need need;
	enum turn turn;
} handlers[] = {
	[ORDER_TEND] = { tend, NEED_NOTHING, TURN_NOW },
	[ORDER_REMOVE] = { remove_sandbox, NEED_NOTHING, TURN_NOW },
	[ORDER_START] = { start, NEED_RECORD, TURN_ALONE },
	[ORDER_STOP] = { stop, NEED_RECORD, TURN_ALONE },
	[ORDER_UPDATE] = { update, NEED_RECORD, TURN_ALONE },
	[ORDER_ATTACH] = { orders_attach, NEED_GUEST, TURN_STAYING },
	[ORDER_SIGNAL_TASK] = { orders_signal, NEED_GUEST, TURN_STAYING },
	[ORDER_LIST_TASKS] = { list_tasks, NEED_LIFE, TURN_NOW },
	[ORDER_STATS] = { measure, NEED_LIFE, TURN_NOW },
	[ORDER_CONNECT] = { connect_peer, NEED_GUEST, TURN_STAYING },
	[ORDER_EXEC] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_EXEC_BACKGROUND] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_COPY_IN] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_COPY_OUT] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_SNAPSHOT] = { save, NEED_STAYING_GUEST, TURN_BOOTED },
	[ORDER_SLEEP] = { save, NEED_STAYING_GUEST, TURN_BOOTED },
	[ORDER_MIGRATE] = { save, NEED_STAYING_GUEST, TURN_BOOTED },
	[ORDER_NOTE_COPY] = { note_copy, NEED_RECORD, TURN_NOW },
	[ORDER_EXEC_ATTACHED] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_FILE] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_DIAL] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_ARRANGE] = { orders_exec, NEED_STAYING_GUEST, TURN_STAYING },
	[ORDER_FEED] = { orders_feed, NEED_GUEST, TURN_STAYING },
	[ORDER_TETHER] = { tether, NEED_RECORD, TURN_NOW },
};

static enum need need_of(const struct sandbox *sandbox, const struct request *request)
{
	if (request->kind == ORDER_SLEEP && sleep_is_on(sandbox))
		return NEED_LIFE;
	if (request->kind == ORDER_SNAPSHOT && request->flags & VMM_SNAPSHOT_DISK_ONLY &&
	    !sandbox->guest && (!sleep_is_on(sandbox) || request->flags & REQUEST_FOR_DIFF))
		return NEED_RECORD;
	return handlers[request->kind].need;
}

static bool must_wait(const struct sandbox *sandbox, enum turn turn)
{
	const struct guest *guest = sandbox->guest;
	bool is_starting = guest && sandbox->record.state == VMM_STATE_STARTING;

	return (turn >= TURN_STAYING &&
		(saving_takes_guest(&sandbox->saving) || sleep_is_held(sandbox) ||
		 (is_starting && guest->config.is_restored))) ||
	       (turn >= TURN_ALONE && saving_is_on(&sandbox->saving)) ||
	       (turn >= TURN_BOOTED && is_starting);
}

static int check_need(const struct sandbox *sandbox, enum need need, struct error *err)
{
	const struct record *record = &sandbox->record;
	const char *name = name_of(sandbox);

	if (need >= NEED_RECORD && sandbox->goal == GOAL_REMOVE)
		return fail_as(err, VMM_ERROR_NOT_FOUND, "the sandbox %s is gone: %s", name,
			       sandbox->ending.why.text);
	if (need >= NEED_RECORD && record->damaged)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s is dead (%s); remove it with: vmm rm %s", name,
			       sandbox->reason, name);
	if (sleep_is_on(sandbox))
		return 0;
	if (need >= NEED_LIFE && !sandbox->guest && record->state == VMM_STATE_STOPPED)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s is stopped; start it with: vmm start %s", name,
			       name);
	if (need >= NEED_LIFE && !sandbox->guest)
		return fail_as(err, VMM_ERROR_STATE,
			       "the sandbox %s %s (%s); start it again with: vmm start %s", name,
			       record->state == VMM_STATE_DEAD ? "is dead" : "has crashed",
			       sandbox->reason, name);
	if (need >= NEED_STAYING_GUEST && sandbox->goal != GOAL_RUN)
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping", name);
	return 0;
}

static int dispatch(struct sandbox *sandbox, struct client *client, struct request *request,
		    struct error *err)
{
	const char *id = sandbox->record.id;

	if (request->kind >= ARRAY_LEN(handlers) || !handlers[request->kind].obey)
		return fail_as(
			err, VMM_ERROR_INTERNAL,
			"the supervisor of %s is too old for this; stop the sandbox and start it",
			name_of(sandbox));
	if (request->id && id && strcmp(request->id, id) != 0)
		return record_refuse_stranger(name_of(sandbox), err);
	enum need need = need_of(sandbox, request);
	if (check_need(sandbox, need, err) < 0)
		return -1;
	if (need >= NEED_STAYING_GUEST && request->kind != ORDER_COPY_OUT &&
	    sandbox->job.interruption.why.known)
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping",
			       name_of(sandbox));
	if (request->kind == ORDER_CONNECT && peers_check(&sandbox->network, request, err) < 0)
		return -1;
	if (request->kind == ORDER_SLEEP)
		tasks_end_endless(&sandbox->tasks);
	if (must_wait(sandbox, handlers[request->kind].turn) ||
	    (request->kind == ORDER_SLEEP && tasks_are_copying(&sandbox->tasks)))
		return park(client, request, err);
	if (need >= NEED_GUEST && sleep_is_on(sandbox))
		return park_and_wake(sandbox, client, request, err);
	return handlers[request->kind].obey(sandbox, client, request, err);
}

static void attempt(struct sandbox *sandbox, struct client *client, struct request *request)
{
	struct error err;

	client->wait = WAIT_ORDER;
	int result = dispatch(sandbox, client, request, &err);
	if (result == 0 && client->wait != WAIT_ORDER)
		return;
	reply_result(client->socket, result, &err);
	client->wait = WAIT_NOTHING;
}

bool orders_resume(struct sandbox *sandbox)
{
	bool has_any = false;

	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->wait != WAIT_TURN)
			continue;
		attempt(sandbox, client, client->parked);
		/* The other end of a descriptor must see it close. */
		if (client->wait != WAIT_TURN)
			request_free(client->parked);
		has_any |= client->wait != WAIT_TURN;
	}
	return has_any;
}

void orders_obey(struct sandbox *sandbox, struct client *client, struct request *request)
{
	client->done = fd_take(&request->fds[REQUEST_DONE]);
	client->wait = WAIT_NOTHING;
	/* One who has given up waiting for us takes it that nothing was done. */
	if (reply_text(client->socket, REPLY_ACCEPTED, 0, "%s", "") == 0)
		attempt(sandbox, client, request);
}
