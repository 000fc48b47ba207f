#include "job.h"

#include "disks.h"
#include "fd.h"
#include "first_boot.h"
#include "interruption.h"
#include "lifecycle.h"
#include "settings.h"
#include "spare.h"
#include "status.h"

#define INIT_GRACE_MS 10000

void job_init(struct job *job, struct sandbox *sandbox)
{
	job->sandbox = sandbox;
	job->copies.helper = HELPER_NONE;
	job->origin.directory = job->spec.checkpoint_directory = -1;
	FOR_EACH (fd, job->stdio)
		*fd = -1;
}

static void warn(const struct job *job, const char *text)
{
	clients_warn(&job->sandbox->clients, WAIT_JOB, text);
}

static void notify(const struct job *job, enum reply_kind kind, uint64_t value, const char *text)
{
	clients_notify(&job->sandbox->clients, WAIT_JOB, kind, value, text);
}

static bool is_under_way(const struct job *job)
{
	return job->phase != JOB_NONE && job->phase != JOB_CONCLUDED;
}

/* The files go with the sandbox, so the caller must know which it has not got. */
static void warn_of_missed_copies(const struct job *job)
{
	struct error warning;

	if (!job->task || !job->task->sent)
		return;
	FOR_EACH_TEXT (item, copies_list_missed(&job->copies)) {
		error_set(&warning, 0, "the sandbox ended before `--copy-out` %s was made", *item);
		warn(job, warning.text);
	}
}

/* Ends the job, and the sandbox with it. */
static void conclude(struct job *job, struct outcome outcome)
{
	const char *why = job->interruption.why.why.text;

	if (job->phase == JOB_CONCLUDED)
		return;
	warn_of_missed_copies(job);
	job->phase = JOB_CONCLUDED;
	job->outcome = outcome;
	job->needs_turn = true;
	if (job->task)
		task_orphan(job->task, &job->outcome);
	if (!why[0])
		why = job->sandbox->is_run ? "the run ended" : "the creation was given up";
	lifecycle_remove(job->sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why));
}

bool job_is_asked_for(struct request request)
{
	return request.type == &run_request_type || request.type == &create_request_type ||
	       request.type == &spare_request_type || request.type == &fork_request_type ||
	       request.type == &incoming_migration_request_type;
}

static void take_request(struct job *job, struct request request)
{
	struct sandbox_spec *spec = &job->spec;

	if (request.type == &run_request_type) {
		struct run_request *run = request.body;

		*spec = (struct sandbox_spec){ PURPOSE_RUN, run->config, run->command, -1, NULL };
		job->evidence_draft = run->config.evidence ? run->evidence_draft : NULL;
		for (int i = 0; i < 3; i++)
			job->stdio[i] = fd_take(&run->fds.stdio[i]);
	} else if (request.type == &create_request_type) {
		const struct create_request *create = request.body;

		*spec = (struct sandbox_spec){ create->is_for_build ? PURPOSE_BUILD
								    : PURPOSE_CREATE,
					       create->config, create->command, -1, NULL };
	} else if (request.type == &fork_request_type) {
		struct fork_request *fork = request.body;

		*spec = (struct sandbox_spec){ PURPOSE_FORK, fork->config, fork->command,
					       fd_take(&fork->fds.checkpoint_directory), NULL };
	} else {
		struct incoming_migration_request *migration = request.body;

		spec->purpose = PURPOSE_INCOMING_MIGRATION;
		spec->config.host_environment = migration->host_environment;
		spec->checkpoint_directory = fd_take(&migration->fds.checkpoint_directory);
	}
}

static void try_to_boot(struct job *job)
{
	struct error err;

	if (first_boot_try(job, &err) < 0)
		conclude(job, outcome_of_error(&err));
}

static void set_deadline(struct job *job)
{
	uint64_t timeout_ms = job->sandbox->is_run ? job->spec.command.timeout_ms : 0;

	job->deadline_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER;
}

static void announce(const struct job *job)
{
	const struct sandbox *sandbox = job->sandbox;
	char identity[HOME_ID_LENGTH + 1 + HOME_NAME_MAX + 1] = "";

	text_append(identity, sizeof(identity), "%s %s", sandbox->record.id, sandbox_name(sandbox));
	notify(job, REPLY_ACCEPTED, 0, identity);
	if (sandbox->is_run && !job->spec.command.arguments)
		notify(job, REPLY_CONSOLE_ATTACHED, 0, "");
}

static bool is_spare(const struct job *job)
{
	return job->spec.purpose == PURPOSE_SPARE;
}

int job_begin(struct job *job, struct request request, struct error *err)
{
	notify(job, REPLY_TIMING, clock_now_ns(), "supervisor started");
	if (request.type != &spare_request_type)
		take_request(job, request);
	else if (spare_begin(job, request.body, err) < 0)
		return -1;
	job->sandbox->is_run = job->spec.purpose == PURPOSE_RUN;
	set_deadline(job);
	if (first_boot_claim(job, err) < 0)
		return -1;
	if (is_spare(job))
		spare_note_inputs(job);
	announce(job);
	job->phase = JOB_AWAITING_NETWORK;
	try_to_boot(job);
	return 0;
}

int job_claim(struct job *job, struct client *client, struct error *err)
{
	struct claim_request *request = client->request.body;
	enum spare_answer answer = spare_claim(job, request, err);

	if (answer == SPARE_OUTDATED)
		conclude(job, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, "its source has changed"));
	if (answer != SPARE_CLAIMED)
		return MIN(answer, 0);
	for (int i = 0; i < 3; i++)
		job->stdio[i] = fd_take(&request->fds.stdio[i]);
	job->claim = client->request;
	client->request = (struct request){ 0 };
	client->wait = WAIT_JOB;
	set_deadline(job);
	announce(job);
	notify(job, REPLY_TIMING, clock_now_ns(), "claimed from the pool");
	if (copies_prepare(&job->copies, &job->spec.config, err) < 0)
		conclude(job, outcome_of_error(err));
	else
		try_to_boot(job);
	return 1;
}

void job_end_early(struct job *job, struct outcome outcome)
{
	if (!interruption_begin(job, 0, outcome))
		conclude(job, outcome);
}

void job_stop_sandbox(struct job *job, uint64_t grace_ms, const char *why)
{
	if (!interruption_begin(job, grace_ms, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why)))
		lifecycle_stop(job->sandbox, grace_ms, why);
}

void job_remove_sandbox(struct job *job, const char *why)
{
	struct outcome outcome = outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why);

	if (!interruption_begin(job, 0, outcome))
		lifecycle_remove(job->sandbox, outcome);
}

void job_expire_sandbox(struct job *job)
{
	struct sandbox *sandbox = job->sandbox;

	if (!state_allows(sandbox->state, TRIGGER_REMOVE) ||
	    !record_has_expired(&sandbox->record) || interruption_is_past_grace(&job->interruption))
		return;
	struct outcome why = outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT,
					"the sandbox's time to live (`--ttl`) has passed");
	events_record(&sandbox->events, EVENT_EXPIRED, NULL, NULL);
	if (interruption_begin(job, 0, why))
		return;
	FOR_EACH_IN (task, &sandbox->tasks)
		task_interrupt(task, why);
	if (sandbox->is_run && !job->task)
		events_record_limit(&sandbox->events, "time", NULL);
	lifecycle_begin_removal(sandbox, why);
}

/* The task may not have been made yet. */
static void resize(struct job *job, uint16_t rows, uint16_t columns)
{
	struct vmm_command *command = &job->spec.command;

	if (job->task) {
		task_resize(job->task, rows, columns);
	} else if (command->rows && command->columns && rows && columns) {
		command->rows = rows;
		command->columns = columns;
	}
}

void job_control(struct job *job, const struct control *control)
{
	struct task *task = job->task;
	struct error err;

	/* Nobody need wait for a spare. */
	if (job->phase == JOB_NONE || is_spare(job))
		return;
	if (control->kind == CONTROL_PROCEED && first_boot_proceed(job, &err) < 0)
		conclude(job, outcome_of_error(&err));
	else if (control->kind == CONTROL_KILL)
		job_end_early(job, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGKILL, ""));
	else if (control->kind == CONTROL_RESIZE)
		resize(job, control->rows, control->columns);
	else if (control->kind == CONTROL_SIGNAL && task && task->sent && !task->exited)
		task_signal(task, control->signal);
	else if (control->kind == CONTROL_SIGNAL && task_signal_is_fatal(control->signal))
		job_end_early(job,
			      outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + control->signal, ""));
}

/* What a command has made before its time limit may still be wanted, and then only it is killed. */
static uint64_t deadline_of(const struct job *job)
{
	bool has_more_to_give = job->spec.config.copy_out || job->spec.config.evidence;

	if (job_is_interrupted(job))
		return job->interruption.deadline_ns;
	return has_more_to_give && job->task && job->task->sent ? CLOCK_NEVER : job->deadline_ns;
}

void job_watch(struct job *job, struct pollset *set)
{
	if (job->needs_turn)
		pollset_add_deadline(set, 0);
	job->needs_turn = false;
	if (!is_under_way(job))
		return;
	if (is_spare(job))
		pool_slot_watch(&job->slot, set);
	copies_watch(&job->copies, set);
	pollset_add_deadline(set, deadline_of(job));
	if (job_is_interrupted(job))
		pollset_add_deadline(set, job->interruption.kill_ns);
}

/* It is no surprise if a failed command made no file, and that must not hide its status. */
static void note_copy_failure(struct job *job, const struct error *err)
{
	if (!job->task || !job->task->finished)
		conclude(job, outcome_of_error(err));
	else if (job->task->outcome.value || job->copy_failure.known)
		warn(job, err->text);
	else
		job->copy_failure = outcome_of_error(err);
}

static void start_copy(struct job *job, bool is_inward)
{
	const struct record *record = &job->sandbox->record;
	struct copy_request request = {
		.to = { record->config.name, record->id },
		.copy = { .limit_bytes = job->spec.config.copy_limit_bytes,
			  .verbatim = job->spec.config.copy_verbatim,
			  .timeout_ms = job->sandbox->is_run ? job->spec.command.timeout_ms : 0 },
		.jail = record->config.jail,
		.fds = TASK_FDS_NONE,
	};
	struct error err;

	if (copies_start_next(&job->copies, is_inward, &request, &err) < 0)
		note_copy_failure(job, &err);
}

static void pump_copy(struct job *job)
{
	struct error message;
	enum copy_event event = copies_pump(&job->copies, &message);

	if (event == COPY_WARNED)
		warn(job, message.text);
	if (event == COPY_FAILED)
		note_copy_failure(job, &message);
}

static struct outcome result_of(const struct job *job)
{
	if (job->copy_failure.known)
		return job->copy_failure;
	return job->task ? job->task->outcome : outcome_of(REPLY_EXIT, 0, "");
}

static void finish_creation(struct job *job)
{
	struct record *record = &job->sandbox->record;
	struct error err;

	if (job->spec.purpose != PURPOSE_INCOMING_MIGRATION)
		record->expires_at_ms = settings_expiry(record->config.ttl_ms);
	if (lifecycle_commit(job->sandbox, &err) < 0)
		conclude(job, outcome_of_error(&err));
	else
		job->phase = JOB_NONE;
}

/* Unless the guest may still hold something that is wanted, it is simply switched off. */
static void finish_run(struct job *job)
{
	struct sandbox *sandbox = job->sandbox;
	const struct vmm_config *config = &sandbox->record.config;
	bool holds_data =
		disks_are_kept(&sandbox->guest->config) || config->vsock || config->evidence;

	notify(job, REPLY_TIMING, clock_now_ns(), "command finished");
	if (!holds_data || job_is_interrupted(job)) {
		conclude(job, result_of(job));
		return;
	}
	job->phase = JOB_SHUTTING_DOWN;
	lifecycle_stop(sandbox, config->init ? INIT_GRACE_MS : 0, "the run ended");
}

static void take_next_step(struct job *job)
{
	struct task *task = job->task;
	struct error err;

	if (is_spare(job)) {
		if (spare_advance(job, &err) < 0)
			conclude(job, outcome_of_error(&err));
		return;
	}
	if ((task && !task->held && !task->finished) || job->spec.purpose == PURPOSE_BUILD)
		return;
	job->needs_turn = true;
	if (copies_remain(job->copies.in))
		start_copy(job, true);
	else if (!task)
		finish_creation(job);
	else if (!task->finished)
		task->held = false;
	else if (copies_remain(job->copies.out))
		start_copy(job, false);
	else
		finish_run(job);
}

/* The guest has ended, and the command's output has been delivered. */
static struct outcome explain_end(const struct job *job)
{
	const struct ending *ending = &job->sandbox->ending;
	bool was_orderly = ending->how == GUEST_POWERED_OFF || ending->how == GUEST_REBOOTED;
	bool is_all_done = job->sandbox->is_run && !copies_are_unfinished(&job->copies);

	if (job->task && job->task->outcome.kind != REPLY_EXIT)
		return job->task->outcome;
	if (is_all_done && (was_orderly || (job->task && job->phase != JOB_SHUTTING_DOWN)))
		return result_of(job);
	return ending->why;
}

static struct outcome time_out(struct job *job)
{
	struct outcome timeout =
		outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT, "the time limit has passed");

	if (job_is_interrupted(job))
		return job->interruption.why;
	/* The command has kept to its limit, and only the shutdown is left. */
	if (job->task && job->task->finished)
		return result_of(job);
	if (job->task)
		task_interrupt(job->task, timeout);
	else
		events_record_limit(&job->sandbox->events, "time", NULL);
	return timeout;
}

void job_pump(struct job *job)
{
	struct sandbox *sandbox = job->sandbox;
	const struct guest *guest = sandbox->guest;

	if (!is_under_way(job))
		return;
	if (clock_now_ns() >= deadline_of(job)) {
		conclude(job, time_out(job));
		return;
	}
	if (is_spare(job) && !pool_slot_pump(&job->slot)) {
		conclude(job,
			 outcome_of(REPLY_ERROR, VMM_ERROR_STATE, "the pool has been removed"));
		return;
	}
	if (sandbox->state == STATE_NEW || job->phase == JOB_LOADING_TASKS ||
	    (job->phase == JOB_CLAIMED && guest)) {
		try_to_boot(job);
		return;
	}
	if (job_is_interrupted(job))
		interruption_enforce(job);
	/* A copy out delivers the files that it has, even if the guest has gone. */
	if (guest || copies_are_copying_out(&job->copies))
		pump_copy(job);
	if (!guest) {
		if ((!job->task || job->task->finished) && !copies_are_copying_out(&job->copies))
			conclude(job, explain_end(job));
	} else if (!guest->has_agent) {
		if (guest->agent.console.has_lost_reader)
			conclude(job, outcome_of(REPLY_EXIT, STATUS_SIGNAL_BASE + SIGPIPE, ""));
	} else if (sandbox_is_up(sandbox) && !copies_are_copying(&job->copies)) {
		take_next_step(job);
	}
}
