#include "first_boot.h"

#include "booting.h"
#include "clone.h"
#include "fd.h"
#include "settings.h"

int first_boot_draft(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		     struct error *err)
{
	if (clone_is_asked_for(spec))
		return clone_draft(origin, spec, record, err);
	return origin_apply(origin, spec, err) < 0
		       ? -1
		       : settings_draft(spec, &origin->image, record, err);
}

/* Returns as booting_configure_network() does. */
static int configure_network(struct job *job, struct error *err)
{
	const struct network *network = &job->sandbox->network;

	if (job->spec.purpose == PURPOSE_SPARE)
		return 1;
	int result = network->config ? 1
				     : booting_configure_network(job->sandbox, &job->spec.config,
								 job->origin.saved.authority, err);

	if (result > 0 && network->config &&
	    network_config_check_command(network->config, &job->spec.command, err) < 0)
		return -1;
	return result;
}

/* The network's checks come first, since they keep a secret's value out of the stored record. */
int first_boot_claim(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	const struct vmm_config *config = &sandbox->record.config;
	bool failed =
		first_boot_draft(&job->origin, &job->spec, &sandbox->record, err) < 0 ||
		configure_network(job, err) < 0 ||
		copies_prepare(&job->copies, &job->spec.config, err) < 0 ||
		record_writer_claim(&sandbox->writer,
				    (!sandbox->is_run || config->evidence) && !config->read_only,
				    job->origin.directory, err) < 0;

	fd_close(&job->origin.lock);
	sandbox->tasks.next_id = sandbox->is_run ? 0 : 1;
	return failed ? -1 : 0;
}

static void put_off(uint64_t *deadline_ns, uint64_t delay_ns)
{
	*deadline_ns += MIN(delay_ns, CLOCK_NEVER - *deadline_ns);
}

static int log_creation(struct job *job, const struct checkpoint *saved, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	const struct record *record = &sandbox->record;
	struct events *events = &sandbox->events;

	if (job->spec.purpose == PURPOSE_SPARE) {
		events_hold(events, record);
		return 0;
	}
	if (sinks_open(&events->sinks, record->config.audit_sinks, err) < 0 ||
	    events_open(events, record, err) < 0 ||
	    events_record(events, EVENT_CREATE,
			  json_pack("{si ss sb so so so* so*}", "format", EVENTS_FORMAT, "id",
				    record->id, "lasting", !sandbox->is_run, "options",
				    events_describe(record), "variables",
				    events_name_variables(record->command.environment), "parent",
				    saved ? json_text(saved->record.id) : NULL, "parent_head",
				    saved && saved->log_head ? json_text(saved->log_head) : NULL),
			  err) < 0)
		return -1;
	if (sandbox->is_run)
		audit_log_promise_end(&events->log);
	return 0;
}

/* An input's digest can take long the first time, and that does not count against the task. */
static int begin_log(struct job *job, const struct checkpoint *saved, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	uint64_t start_ns = clock_now_ns();

	if (log_creation(job, saved, err) < 0 ||
	    inputs_log(&sandbox->inputs, &sandbox->guest->config, &sandbox->events,
		       sandbox->writer.rootfs_digest, err) < 0)
		return -1;
	uint64_t delay_ns = clock_now_ns() - start_ns;
	put_off(&job->deadline_ns, delay_ns);
	if (job->task)
		put_off(&job->task->deadline_ns, delay_ns);
	return 0;
}

/* It is held until the copies in have been made. */
static int add_task(struct job *job, struct task_spec *spec, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;

	if (task_spec_of_command(spec, &job->spec.command, COMMAND_OF_RUN, &sandbox->record.command,
				 err) < 0)
		return -1;
	job->task = tasks_add(&sandbox->tasks, spec, job->stdio, err);
	if (!job->task)
		return -1;
	job->task->held = true;
	job->task->users++;
	return 0;
}

static int boot(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	const struct checkpoint *saved = job->origin.directory < 0 ? NULL : &job->origin.saved;
	bool has_memory = saved && !saved->disk_only, has_command = job->spec.command.arguments;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	int result = has_memory ? tasks_load(&sandbox->tasks, saved->saved_tasks, err) : 1;
	if (result <= 0)
		return result;
	job->phase = JOB_WORKING;
	if (booting_plan(sandbox, has_command || !sandbox->is_run, saved, job->stdio, err) < 0)
		return -1;
	if (sandbox->is_run)
		settings_make_paths_absolute(&sandbox->record);
	if ((has_command && add_task(job, &spec, err) < 0) || begin_log(job, saved, err) < 0 ||
	    (job->task && tasks_log(job->task, &spec, err) < 0)) {
		booting_drop_guest(sandbox, false);
		return -1;
	}
	if (booting_start(sandbox, err) < 0)
		return -1;
	fd_close(&job->origin.directory);
	return has_memory ? guest_load(sandbox->guest, saved, false, err) : 0;
}

/* Does for a claimed spare what boot() does for any other sandbox. */
static int hand_over(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	struct record *record = &sandbox->record;
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	job->phase = JOB_WORKING;
	job->needs_turn = true;
	record->is_spare = false;
	if (sandbox_write_record(sandbox, err) < 0 || booting_apply_claim(sandbox, err) < 0 ||
	    (sandbox->is_run && add_task(job, &spec, err) < 0) ||
	    log_creation(job, record->machine_id ? &job->origin.saved : NULL, err) < 0 ||
	    events_release(&sandbox->events, err) < 0 ||
	    (job->task && tasks_log(job->task, &spec, err) < 0))
		return -1;
	/* A clone's name is its hostname, and it may have connections for a gateway to reset. */
	if (record->machine_id && (job->is_renamed || sandbox->network.config))
		agent_restore(&sandbox->guest->agent, job->is_renamed ? record : NULL);
	clients_notify(&sandbox->clients, WAIT_JOB, REPLY_STARTED, job->task ? job->task->id : 0,
		       "");
	return 0;
}

/* The monitor is made ready while the guest still runs on the other host. */
static int prepare_for_migration(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;

	if (sinks_open(&sandbox->events.sinks, sandbox->record.config.audit_sinks, err) < 0 ||
	    booting_plan(sandbox, true, &job->origin.saved, NULL, err) < 0 ||
	    booting_start(sandbox, err) < 0)
		return -1;
	clients_notify(&sandbox->clients, WAIT_JOB, REPLY_STEP, 0, "");
	return 0;
}

static int load_migrated_guest(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };

	job->phase = JOB_LOADING_TASKS;
	if (!sandbox->guest)
		return fail(err, "%s", sandbox->ending.why.why.text);
	if (tasks_await_load(&sandbox->tasks))
		return 0;
	if (checkpoint_load(job->origin.directory, &saved, true, err) < 0)
		return fail_within(err, "the checkpoint ");
	int result = tasks_load(&sandbox->tasks, saved.saved_tasks, err);
	if (result <= 0)
		return result;
	job->phase = JOB_AWAITING_HANDOVER;
	fd_close(&job->origin.directory);
	return guest_load(sandbox->guest, &saved, true, err);
}

int first_boot_try(struct job *job, struct error *err)
{
	if (job->phase == JOB_LOADING_TASKS)
		return load_migrated_guest(job, err);
	int result = configure_network(job, err);
	if (result <= 0)
		return result;
	if (job->phase == JOB_CLAIMED)
		return hand_over(job, err);
	if (job->spec.purpose != PURPOSE_INCOMING_MIGRATION)
		return boot(job, err);
	job->phase = JOB_AWAITING_CHECKPOINT;
	return prepare_for_migration(job, err);
}

static int run_migrated_guest(struct job *job, struct error *err)
{
	struct sandbox *sandbox = job->sandbox;

	job->phase = JOB_WORKING;
	if (events_open(&sandbox->events, &sandbox->record, err) < 0 ||
	    events_record(&sandbox->events, EVENT_ARRIVED, NULL, err) < 0)
		return -1;
	guest_let_go(sandbox->guest);
	return 0;
}

int first_boot_proceed(struct job *job, struct error *err)
{
	if (!job->sandbox->guest)
		return 0;
	if (job->phase == JOB_AWAITING_CHECKPOINT)
		return load_migrated_guest(job, err);
	return job->phase == JOB_AWAITING_HANDOVER ? run_migrated_guest(job, err) : 0;
}
