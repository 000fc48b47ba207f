/*
 * A job boots a new sandbox and copies in. A creation ends there. A run goes on to its command,
 * copies out, and removes the sandbox. If a job fails or its caller leaves, the sandbox goes too.
 * A fork and an arrival from another host are creations.
 */
#include "clock.h"
#include "clone.h"
#include "disks.h"
#include "fd.h"
#include "ledger.h"
#include "message.h"
#include "program.h"
#include "reply.h"
#include "sandbox.h"
#include "settings.h"
#include "status.h"

#define INIT_GRACE_MS 10000

static void put_off(uint64_t *deadline_ns, uint64_t delay_ns)
{
	*deadline_ns += MIN(delay_ns, CLOCK_NEVER - *deadline_ns);
}

/* The time that a digest takes, once, is not the task's. */
static int begin_log(struct sandbox *sandbox, const struct checkpoint *saved, struct error *err)
{
	const struct record *record = &sandbox->record;
	struct events *events = &sandbox->events;
	uint64_t start_ns = clock_now_ns();

	if (sinks_open(&events->sinks, record->config.audit_sinks, err) < 0 ||
	    events_open(events, record, err) < 0 ||
	    events_record(events, EVENT_CREATE,
			  json_pack("{si ss sb so so so* so*}", "format", EVENTS_FORMAT, "id",
				    record->id, "lasting", !sandbox->one_shot, "options",
				    events_describe(record), "variables",
				    events_name_variables(record->command.environment), "parent",
				    saved ? json_text(saved->record.id) : NULL, "parent_head",
				    saved && saved->log_head ? json_text(saved->log_head) : NULL),
			  err) < 0 ||
	    inputs_log(&sandbox->inputs, &sandbox->guest->config, events, sandbox->rootfs_digest,
		       err) < 0)
		return -1;
	if (sandbox->one_shot)
		audit_log_promise_end(&events->log);
	uint64_t delay_ns = clock_now_ns() - start_ns;
	put_off(&sandbox->job.deadline_ns, delay_ns);
	if (sandbox->job.task)
		put_off(&sandbox->job.task->deadline_ns, delay_ns);
	return 0;
}

static int boot(struct sandbox *sandbox, struct request *request, struct error *err)
{
	const struct record *record = &sandbox->record;
	struct job *job = &sandbox->job;
	const struct checkpoint *saved = job->origin.directory < 0 ? NULL : &job->origin.saved;
	bool is_warm = saved && !saved->disk_only;

	if (is_warm &&
	    ledger_load(saved->ledger, &sandbox->tasks, &sandbox->network.names, err) < 0)
		return -1;
	if (request->command.arguments) {
		job->task = tasks_add(&sandbox->tasks, request, &record->command, err);
		if (!job->task)
			return -1;
		job->task->held = true;
		job->task->users++;
	}
	if (lifecycle_plan(sandbox, job->task || !sandbox->one_shot, saved,
			   request->fds + REQUEST_STDIO, err) < 0)
		return -1;
	if (sandbox->one_shot)
		settings_anchor_run(&sandbox->record);
	if (begin_log(sandbox, saved, err) < 0 ||
	    (job->task && tasks_log(job->task, request, err) < 0) ||
	    lifecycle_boot(sandbox, err) < 0)
		return -1;
	fd_close(&job->origin.directory);
	return is_warm ? guest_load(sandbox->guest, saved, false, err) : 0;
}

/* The three steps of an arrival, as saving_protocol.h has them. */
static int make_place(struct sandbox *sandbox, struct error *err)
{
	if (sinks_open(&sandbox->events.sinks, sandbox->record.config.audit_sinks, err) < 0 ||
	    lifecycle_plan(sandbox, true, &sandbox->job.origin.saved, NULL, err) < 0 ||
	    lifecycle_boot(sandbox, err) < 0)
		return -1;
	clients_tell(sandbox, WAIT_JOB, REPLY_STEP, 0, "");
	return 0;
}

static int take_arrival(struct sandbox *sandbox, struct error *err)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	AUTO_CLOSE int directory = fd_take(&sandbox->job.origin.directory);

	if (checkpoint_load(directory, &saved, true, err) < 0)
		return fail_within(err, "the checkpoint ");
	return ledger_load(saved.ledger, &sandbox->tasks, &sandbox->network.names, err) < 0
		       ? -1
		       : guest_load(sandbox->guest, &saved, true, err);
}

static int let_arrival_run(struct sandbox *sandbox, struct error *err)
{
	if (events_open(&sandbox->events, &sandbox->record, err) < 0 ||
	    events_record(&sandbox->events, EVENT_ARRIVED, NULL, err) < 0)
		return -1;
	guest_let_go(sandbox->guest);
	return 0;
}

static int draft(struct sandbox *sandbox, struct request *request, struct error *err)
{
	struct origin *origin = &sandbox->job.origin;

	if (clone_is_asked_for(request))
		return clone_draft(origin, request, &sandbox->record, err);
	return origin_apply(origin, request, err) < 0
		       ? -1
		       : settings_draft(request, &origin->image, &sandbox->record, err);
}

int job_begin(struct sandbox *sandbox, struct request *request, struct error *err)
{
	uint64_t timeout_ms = request->kind == ORDER_RUN ? request->command.timeout_ms : 0;
	struct job *job = &sandbox->job;

	clients_tell(sandbox, WAIT_JOB, REPLY_TIMING, clock_now_ns(), "supervisor started");
	sandbox->one_shot = request->kind == ORDER_RUN;
	job->request = request;
	job->deadline_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER;
	bool failed =
		draft(sandbox, request, err) < 0 ||
		lifecycle_draw_terms(sandbox, request, job->origin.saved.authority, err) < 0 ||
		copies_prepare(&job->copies, &request->config, err) < 0 ||
		lifecycle_claim(sandbox, err) < 0;
	fd_close(&job->origin.lock);
	if (failed)
		return -1;
	reply_text(HELPER_CLIENT_FD, REPLY_ACCEPTED, 0, "%s %s", sandbox->record.id,
		   sandbox->record.config.name);
	if (sandbox->one_shot && !request->command.arguments)
		clients_tell(sandbox, WAIT_JOB, REPLY_CONSOLE_ATTACHED, 0, "");
	if ((request->kind == ORDER_ARRIVE ? make_place(sandbox, err)
					   : boot(sandbox, request, err)) < 0)
		job_conclude(sandbox, outcome_of_error(err));
	return 0;
}

static bool is_copying_out(const struct job *job)
{
	return job->task && job->task->sent && job->copier.socket >= 0;
}

/* The files go with the sandbox, so the caller must know which it has not got. */
static void warn_of_missed_copies(struct sandbox *sandbox)
{
	const struct job *job = &sandbox->job;
	struct error warning;

	if (!job->task || !job->task->sent || !job->copies.out)
		return;
	FOR_EACH_TEXT (item, job->copies.out - is_copying_out(job)) {
		error_set(&warning, 0, "the sandbox ended before --copy-out %s was made", *item);
		clients_tell(sandbox, WAIT_JOB, REPLY_WARNING, 0, warning.text);
	}
}

void job_conclude(struct sandbox *sandbox, struct outcome outcome)
{
	struct job *job = &sandbox->job;
	const char *why = job->interruption.why.why.text;

	if (job->outcome.known && sandbox->goal == GOAL_REMOVE)
		return;
	warn_of_missed_copies(sandbox);
	outcome_settle(&job->outcome, outcome);
	job->has_acted = true;
	if (job->task)
		task_orphan(job->task, &job->outcome);
	if (!why[0])
		why = sandbox->one_shot ? "the run ended" : "the creation was given up";
	lifecycle_remove(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why));
}

void job_end_early(struct sandbox *sandbox, struct outcome outcome)
{
	if (!job_interrupt(sandbox, 0, outcome))
		job_conclude(sandbox, outcome);
}

void job_obey(struct sandbox *sandbox, const struct order *order)
{
	struct task *task = sandbox->job.task;
	struct error err;

	if (order->kind == ORDER_PROCEED && sandbox->guest &&
	    (sandbox->job.origin.directory >= 0 ? take_arrival : let_arrival_run)(sandbox, &err) <
		    0)
		job_conclude(sandbox, outcome_of_error(&err));
	else if (order->kind == ORDER_KILL)
		job_end_early(sandbox, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, ""));
	else if (order->kind == ORDER_RESIZE && task)
		task_resize(task, order->rows, order->columns);
	else if (order->kind == ORDER_SIGNAL && task && task->sent && !task->exited)
		task_signal(task, order->signal);
	else if (order->kind == ORDER_SIGNAL && task_signal_is_fatal(order->signal))
		job_end_early(sandbox,
			      outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + order->signal, ""));
}

/* What a command has made before its time limit is still wanted, so then only it is killed. */
static uint64_t deadline_of(const struct job *job)
{
	bool has_more_to_give = job->copies.out || job->request->config.evidence;

	if (job->interruption.why.known)
		return job->interruption.deadline_ns;
	return has_more_to_give && job->task && job->task->sent ? CLOCK_NEVER : job->deadline_ns;
}

void job_watch(struct job *job, struct pollset *set)
{
	if (job->has_acted)
		pollset_add_deadline(set, 0);
	job->has_acted = false;
	pollset_add(set, job->copier.socket, POLLIN, &job->has_reply);
	if (!job->request || job->outcome.known)
		return;
	pollset_add_deadline(set, deadline_of(job));
	if (job->interruption.why.known)
		pollset_add_deadline(set, job->interruption.kill_ns);
}

/* A file that a failed command never made is no news, and must not hide its status. */
static void note_copy_failure(struct sandbox *sandbox, struct outcome failure)
{
	struct job *job = &sandbox->job;

	if (!job->task || !job->task->finished)
		job_conclude(sandbox, failure);
	else if (job->task->outcome.value || job->copy_failure.known)
		clients_tell(sandbox, WAIT_JOB, REPLY_WARNING, 0, failure.why.text);
	else
		job->copy_failure = failure;
}

static void start_copy(struct sandbox *sandbox, enum order_kind kind)
{
	struct job *job = &sandbox->job;
	struct request request = { .kind = kind,
				   .config.name = sandbox->record.config.name,
				   .config.jail = sandbox->record.config.jail,
				   .id = sandbox->record.id };
	AUTO_FREE char *text = NULL;
	char program[PATH_MAX];
	struct error err;

	if (copies_take(&job->copies, kind, &request.copy, &text, &err) == 0 &&
	    program_find(HELPER_COPY, program, &err) == 0) {
		request.copy.limit_bytes = job->request->config.copy_limit_bytes;
		request.copy.verbatim = job->request->config.copy_verbatim;
		request.copy.timeout_ms = sandbox->one_shot ? job->request->command.timeout_ms : 0;
		if (helper_start(&job->copier, program, &request, NULL, &err) == 0)
			return;
	}
	helper_close(&job->copier);
	note_copy_failure(sandbox, outcome_of_error(&err));
}

static void hear_copier(struct sandbox *sandbox)
{
	static struct reply reply;
	struct job *job = &sandbox->job;

	job->has_reply = false;
	if (message_receive(job->copier.socket, &reply, sizeof(reply), NULL, 0) <= 0)
		reply = (struct reply){ REPLY_ERROR, VMM_ERROR_INTERNAL, "a copy was killed" };
	if (reply.kind == REPLY_WARNING)
		clients_tell(sandbox, WAIT_JOB, REPLY_WARNING, 0, reply.text);
	if (!reply_is_final(&reply))
		return;
	helper_close(&job->copier);
	if (reply.kind == REPLY_ERROR)
		note_copy_failure(sandbox, outcome_of(REPLY_ERROR, (int)reply.value, reply.text));
}

static struct outcome result_of(const struct job *job)
{
	if (job->copy_failure.known)
		return job->copy_failure;
	return job->task ? job->task->outcome : outcome_of(REPLY_EXIT, 0, "");
}

static void finish_creation(struct sandbox *sandbox)
{
	struct error err;

	if (lifecycle_commit(sandbox, &err) < 0) {
		job_conclude(sandbox, outcome_of_error(&err));
		return;
	}
	sandbox->job.outcome = result_of(&sandbox->job);
	sandbox->job.request = NULL;
}

static void finish_run(struct sandbox *sandbox)
{
	clients_tell(sandbox, WAIT_JOB, REPLY_TIMING, clock_now_ns(), "command finished");
	/* Unless the guest may still hold something that is wanted, it is simply switched off. */
	sandbox->job.awaits_shutdown = disks_are_kept(&sandbox->guest->config) ||
				       sandbox->record.config.vsock ||
				       sandbox->record.config.evidence;
	if (sandbox->job.awaits_shutdown && !sandbox->job.interruption.why.known)
		lifecycle_stop(sandbox, sandbox->record.config.init ? INIT_GRACE_MS : 0,
			       "the run ended");
	else
		job_conclude(sandbox, result_of(&sandbox->job));
}

static void take_next_step(struct sandbox *sandbox)
{
	struct job *job = &sandbox->job;
	struct task *task = job->task; /* a creation has none */

	if ((task && !task->held && !task->finished) || job->request->flags & REQUEST_FOR_BUILD)
		return;
	job->has_acted = true;
	if (copies_remain(job->copies.in))
		start_copy(sandbox, ORDER_COPY_IN);
	else if (!task)
		finish_creation(sandbox);
	else if (!task->finished)
		task->held = false;
	else if (copies_remain(job->copies.out))
		start_copy(sandbox, ORDER_COPY_OUT);
	else
		finish_run(sandbox);
}

/* The guest has ended, and the command's output has been delivered. */
static struct outcome explain_end(const struct sandbox *sandbox)
{
	const struct job *job = &sandbox->job;
	bool orderly = sandbox->end == GUEST_POWERED_OFF || sandbox->end == GUEST_REBOOTED;
	bool was_all =
		sandbox->one_shot && !copies_remain(job->copies.out) && job->copier.socket < 0;

	if (job->task && job->task->outcome.kind != REPLY_EXIT)
		return job->task->outcome;
	if (was_all && (orderly || (job->task && !job->awaits_shutdown)))
		return result_of(job);
	return sandbox->ending;
}

static struct outcome time_out(struct sandbox *sandbox)
{
	struct outcome timeout =
		outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT, "the time limit has passed");
	struct job *job = &sandbox->job;

	if (job->interruption.why.known)
		return job->interruption.why;
	/* The command has kept to its limit, and only the shutdown is left. */
	if (job->task && job->task->finished)
		return result_of(job);
	if (job->task)
		task_interrupt(job->task, timeout);
	else
		events_record_limit(&sandbox->events, "time", NULL);
	return timeout;
}

void job_pump(struct sandbox *sandbox)
{
	struct job *job = &sandbox->job;
	struct guest *guest = sandbox->guest;

	if (!job->request || job->outcome.known)
		return;
	if (clock_now_ns() >= deadline_of(job)) {
		job_conclude(sandbox, time_out(sandbox));
		return;
	}
	if (job->interruption.why.known)
		job_enforce_interruption(sandbox);
	if (job->has_reply && (guest || is_copying_out(job)))
		hear_copier(sandbox);
	if (!guest) {
		/* A copy out delivers the files that it has, even if the guest has gone. */
		if ((!job->task || job->task->finished) && !is_copying_out(job))
			job_conclude(sandbox, explain_end(sandbox));
		return;
	}
	if (!guest->has_agent && console_lost_its_reader(&guest->console))
		job_conclude(sandbox, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGPIPE, ""));
	if (sandbox->goal == GOAL_RUN && guest->has_agent && guest_is_ready(guest) &&
	    job->copier.socket < 0)
		take_next_step(sandbox);
}
