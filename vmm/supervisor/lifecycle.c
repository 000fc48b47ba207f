#include <sys/timerfd.h>
#include <unistd.h>

#include "clock.h"
#include "disks.h"
#include "quota.h"
#include "sandbox.h"
#include "settings.h"
#include "status.h"

/* By the wall clock, which goes on while the host is asleep or down. */
void lifecycle_set_timer(const struct sandbox *sandbox)
{
	uint64_t at_ms = sandbox->record.expires_at_ms;
	const struct itimerspec when = { .it_value = { (time_t)(at_ms / MS_PER_S),
						       (long)(at_ms % MS_PER_S * NS_PER_MS) } };

	timerfd_settime(sandbox->expiry_timer, TFD_TIMER_ABSTIME, &when, NULL);
}

int lifecycle_clean_outside(struct sandbox *sandbox, struct error *err)
{
	if (sandbox->vsock_file[0])
		vsock_remove_stale(sandbox->vsock_file);
	sandbox->vsock_file[0] = '\0';
	if (sandbox->cgroup[0] && quota_remove(sandbox->cgroup, err) < 0)
		return -1;
	sandbox->cgroup[0] = '\0';
	return 0;
}

/* So that we hold no directory of the caller's busy. */
static int leave_working_directory(struct error *err)
{
	char home[PATH_MAX];

	if (home_find(home, err) < 0)
		return -1;
	return setenv("VMM_HOME", home, true) < 0 || chdir("/") < 0
		       ? fail_errno(err, "cannot leave the working directory")
		       : 0;
}

int lifecycle_claim(struct sandbox *sandbox, struct error *err)
{
	struct record *record = &sandbox->record;

	sandbox->tasks.next_id = !sandbox->one_shot;
	record->supervisor_pid = (uint64_t)getpid();
	lifecycle_take_texts(sandbox);
	lifecycle_set_timer(sandbox);
	return directory_claim(&sandbox->directory, record,
			       (!sandbox->one_shot || record->config.evidence) &&
				       !record->config.read_only,
			       sandbox->job.origin.directory, err);
}

int lifecycle_adopt(struct sandbox *sandbox, const char *name, struct error *err)
{
	struct record *record = &sandbox->record;
	struct error ignored;
	int result = directory_adopt(&sandbox->directory, name, err);

	if (result <= 0)
		return result;
	record_load(sandbox->directory.fd, sandbox->directory.name, record);
	lifecycle_take_texts(sandbox);
	sandbox->tasks.next_id = (uint32_t)record->next_task;
	sandbox->goal = GOAL_STOP;
	if (record->lost_write)
		sandbox->lost_writes.first_kept =
			outcome_of(REPLY_ERROR, VMM_ERROR_HOST, record->lost_write);
	/* On a full disk this and the next steps fail, and a sandbox must be removable even so. */
	if (!record->damaged)
		events_open(&sandbox->events, record, &ignored);
	if (record_is_active(record))
		events_record_reason(&sandbox->events, EVENT_LOST, RECORD_LOST);
	if (!record->is_persistent)
		lifecycle_remove(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, RECORD_LOST));
	if (record->damaged)
		return 1;
	directory_listen(&sandbox->directory, &ignored);
	lifecycle_clean_outside(sandbox, &ignored);
	lifecycle_sweep(sandbox);
	if (record_is_active(record))
		lifecycle_enter_state(sandbox, VMM_STATE_DEAD, RECORD_LOST);
	else if (record->expires_at_ms || record->cgroup || sleep_is_on(sandbox))
		lifecycle_save(sandbox, NULL);
	if (sleep_is_on(sandbox))
		sleep_go_on(sandbox);
	lifecycle_set_timer(sandbox);
	lifecycle_advance(sandbox);
	return leave_working_directory(err) < 0 ? -1 : 1;
}

static void announce(void *context, enum reply_kind kind, uint64_t value, const char *text)
{
	clients_tell(context, WAIT_JOB, kind, value, text);
	clients_tell(context, WAIT_READY, kind, value, text);
	if (kind == REPLY_WARNING)
		clients_tell(context, WAIT_TURN, kind, value, text);
}

static int remember_vsock(struct sandbox *sandbox, const char *path, struct error *err)
{
	char *file = sandbox->vsock_file;

	if (path[0] != '/' && !getcwd(file, PATH_MAX))
		return fail_errno(err, "cannot tell where the socket %s is", path);
	text_append(file, sizeof(sandbox->vsock_file), "%s%s", file[0] ? "/" : "", path);
	return lifecycle_save(sandbox, err);
}

/* The record names the cgroup before it exists, so none is ever forgotten. */
static int set_quota(struct sandbox *sandbox, struct error *err)
{
	uint64_t percent = sandbox->record.config.cpu_quota_percent;
	char path[PATH_MAX];

	if (percent && !sandbox->cgroup[0]) {
		if (quota_choose(sandbox->record.id, path, err) < 0)
			return -1;
		memcpy(sandbox->cgroup, path, sizeof(path));
		if (lifecycle_save(sandbox, err) < 0)
			return -1;
	}
	return sandbox->cgroup[0] ? quota_set(sandbox->cgroup, percent, err) : 0;
}

void lifecycle_drop_guest(struct sandbox *sandbox)
{
	struct error ignored;

	/* The layers of a sandbox that stays need their root's digest, even if it is late. */
	if (!sandbox->record.is_persistent || sandbox->goal == GOAL_REMOVE)
		helper_close(&sandbox->inputs.helper);
	if (sandbox->guest)
		guest_free(sandbox->guest);
	sandbox->guest = NULL;
	if (sleep_is_on(sandbox))
		network_doze(&sandbox->network, &ignored);
	else
		network_close(&sandbox->network);
	lifecycle_clean_outside(sandbox, &ignored);
}

static int abandon_guest(struct sandbox *sandbox)
{
	lifecycle_drop_guest(sandbox);
	return -1;
}

int lifecycle_draw_terms(struct sandbox *sandbox, const struct request *request,
			 const char *authority, struct error *err)
{
	if (!request_wants_gateway(&sandbox->record.config))
		return 0;
	struct terms *terms = network_draw(&sandbox->network, &request->config, authority, err);
	if (!terms)
		return -1;
	network_settle(&sandbox->network, terms);
	return terms_check_command(terms, &request->command, err);
}

static int open_network(struct sandbox *sandbox, struct error *err)
{
	const char *warning = sandbox->network.terms->warning.text;
	int frames = network_open(&sandbox->network, err);

	if (frames < 0)
		return -1;
	guest_plug(sandbox->guest, frames);
	if (warning[0])
		announce(sandbox, REPLY_WARNING, 0, warning);
	return 0;
}

int lifecycle_plan(struct sandbox *sandbox, bool has_agent, const struct checkpoint *saved,
		   const int console[2], struct error *err)
{
	const struct terms *terms = sandbox->network.terms;
	const char *vsock = sandbox->record.config.vsock;
	const struct plan plan = {
		&sandbox->record, sandbox->directory.fd,	!sandbox->one_shot,
		has_agent,	  terms ? &terms->brief : NULL, saved
	};

	sandbox->vsock_file[0] = '\0';
	if (!terms)
		network_close(&sandbox->network);
	sandbox->guest = guest_plan(&plan, &sandbox->tasks,
				    (struct guest_listener){ announce, sandbox }, err);
	if (!sandbox->guest || (vsock && remember_vsock(sandbox, vsock, err) < 0) ||
	    set_quota(sandbox, err) < 0 || (terms && open_network(sandbox, err) < 0))
		return abandon_guest(sandbox);
	guest_build(sandbox->guest, sandbox->cgroup[0] ? sandbox->cgroup : NULL, console);
	return 0;
}

int lifecycle_boot(struct sandbox *sandbox, struct error *err)
{
	if (guest_start(sandbox->guest, err) < 0)
		return abandon_guest(sandbox);
	sandbox->record.state = VMM_STATE_STARTING;
	if (!sandbox->guest->config.is_restored || sandbox->guest->config.is_clone)
		sandbox->record.started_at_ms = clock_wall_ms();
	sandbox->reason[0] = '\0';
	sandbox->goal = GOAL_RUN;
	sandbox->end = GUEST_ALIVE;
	sandbox->ending.known = false;
	return 0;
}

/* The record must have stopped saying that it sleeps before the guest can change its disk. */
int lifecycle_boot_again(struct sandbox *sandbox, const struct checkpoint *saved, struct error *err)
{
	uint64_t state = sandbox->record.state;
	enum goal goal = sandbox->goal;
	bool lacks_digest = sandbox->record.config.rootfs && !sandbox->rootfs_digest[0];

	sandbox->events.has_failed = false;
	if (lifecycle_plan(sandbox, true, saved, NULL, err) == 0 &&
	    ((saved && !lacks_digest) ||
	     inputs_log(&sandbox->inputs, &sandbox->guest->config, &sandbox->events,
			sandbox->rootfs_digest, err) == 0) &&
	    lifecycle_boot(sandbox, err) == 0 && lifecycle_save(sandbox, err) == 0 &&
	    (!saved || guest_load(sandbox->guest, saved, false, err) == 0))
		return 0;
	sandbox->record.state = state;
	sandbox->goal = goal;
	return abandon_guest(sandbox);
}

int lifecycle_reopen(struct sandbox *sandbox, struct error *err)
{
	if (sandbox->directory.listener < 0 && directory_listen(&sandbox->directory, err) < 0)
		return -1;
	return events_are_open(&sandbox->events)
		       ? 0
		       : events_open(&sandbox->events, &sandbox->record, err);
}

int lifecycle_start(struct sandbox *sandbox, const struct request *request, struct error *err)
{
	if (lifecycle_reopen(sandbox, err) < 0 ||
	    disks_await_release(&sandbox->record, sandbox->directory.fd, err) < 0 ||
	    lifecycle_draw_terms(sandbox, request, NULL, err) < 0 ||
	    events_record(&sandbox->events, EVENT_START, NULL, err) < 0)
		return -1;
	sandbox->lost_writes = (struct lost_writes){ 0 };
	if (lifecycle_boot_again(sandbox, NULL, err) == 0)
		return 0;
	events_record_reason(&sandbox->events, EVENT_STOPPED, err->text);
	return -1;
}

int lifecycle_commit(struct sandbox *sandbox, struct error *err)
{
	struct record *record = &sandbox->record;

	record->is_persistent = true;
	if (sandbox->job.request->kind != ORDER_ARRIVE)
		record->expires_at_ms = settings_expiry(record->config.ttl_ms);
	lifecycle_set_timer(sandbox);
	if (lifecycle_save(sandbox, err) < 0)
		return -1;
	if (fsync(sandbox->directory.parent) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	return leave_working_directory(err);
}

int lifecycle_apply_quota(struct sandbox *sandbox, struct error *err)
{
	struct guest *guest = sandbox->guest;

	if (set_quota(sandbox, err) < 0)
		return -1;
	if (!guest)
		return lifecycle_clean_outside(sandbox, err);
	if (sandbox->cgroup[0] && !guest->monitor.gone &&
	    quota_enter(sandbox->cgroup, guest->monitor.process.pid, err) < 0)
		return -1;
	return network_enter_cgroup(&sandbox->network, err);
}

static void set_ending(struct sandbox *sandbox, enum goal goal, struct outcome why)
{
	if (sandbox->goal == GOAL_RUN)
		usage_sample(sandbox, true);
	sandbox->goal = MAX(sandbox->goal, goal);
	outcome_settle(&sandbox->ending, why);
	saving_cancel(sandbox, why.why.text);
}

static void enter_stopping(struct sandbox *sandbox)
{
	if (!sandbox->guest->end && sandbox->record.state != VMM_STATE_STOPPING)
		lifecycle_enter_state(sandbox, VMM_STATE_STOPPING, "");
}

void lifecycle_stop(struct sandbox *sandbox, uint64_t grace_ms, const char *why)
{
	if (!sandbox->guest)
		return;
	events_record_reason(&sandbox->events, EVENT_STOP, why);
	set_ending(sandbox, GOAL_STOP, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why));
	guest_stop(sandbox->guest, MIN(grace_ms, UINT32_MAX));
	enter_stopping(sandbox);
}

static void begin_removal(struct sandbox *sandbox, struct outcome why)
{
	struct guest *guest = sandbox->guest;

	if (sandbox->goal == GOAL_REMOVE)
		return;
	/* An earlier guest's end is not this removal's doing. */
	if (!guest && !sandbox->one_shot)
		sandbox->lost_writes.is_unflushed = false;
	sandbox->ending = why;
	audit_log_promise_end(&sandbox->events.log);
	set_ending(sandbox, GOAL_REMOVE, why);
	if (!guest)
		return;
	if (disks_are_kept(&guest->config) || sandbox->record.config.evidence)
		guest_kill(guest);
	else
		guest_switch_off(guest);
	enter_stopping(sandbox);
}

void lifecycle_remove(struct sandbox *sandbox, struct outcome why)
{
	if (sandbox->goal != GOAL_REMOVE)
		events_record_reason(&sandbox->events, EVENT_REMOVE, why.why.text);
	begin_removal(sandbox, why);
}

/* After a reboot, those that the last guest never heard of go to the next. */
static void orphan_tasks(struct sandbox *sandbox, bool spare_unsent)
{
	struct outcome outcome = sandbox->ending;

	if (outcome.kind == REPLY_ERROR && sandbox->end != GUEST_FAILED)
		text_append(outcome.why.text, sizeof(outcome.why.text),
			    " before the command finished");
	FOR_EACH_IN (task, &sandbox->tasks)
		if (task->sent || !spare_unsent)
			task_orphan(task, &outcome);
	sandbox->tasks.has_dropped = false;
}

/* Its checkpoint and its disk are still as they were. */
static void fail_to_wake(struct sandbox *sandbox)
{
	sandbox->ending = sandbox->guest->outcome;
	error_prefix(&sandbox->ending.why, "cannot wake the sandbox %s: ", sandbox->directory.name);
	sandbox->record.state = VMM_STATE_SLEEPING;
	lifecycle_drop_guest(sandbox);
	lifecycle_enter_state(sandbox, VMM_STATE_SLEEPING, sandbox->ending.why.text);
	sleep_go_on(sandbox);
	sandbox->slumber.has_failed = true;
}

static void bury_guest(struct sandbox *sandbox)
{
	struct guest *guest = sandbox->guest;
	/* One that reboots before it can run a command would do so for ever. */
	bool reboots = guest->end == GUEST_REBOOTED && sandbox->goal == GOAL_RUN &&
		       sandbox->record.is_persistent && guest_is_ready(guest);
	struct error err;

	saving_cancel(sandbox, guest->outcome.why.text);
	lost_writes_finish(&sandbox->lost_writes, guest);
	sandbox->end = guest->end;
	struct outcome cause = guest->outcome;
	if (!sandbox->ending.known || (guest->end == GUEST_FAILED && sandbox->goal != GOAL_REMOVE))
		sandbox->ending = guest->outcome;
	sandbox->console.kind = REPLY_CONSOLE;
	if (sandbox->ending.show_console)
		console_last_lines(&guest->console, sandbox->console.text,
				   sizeof(sandbox->console.text));
	orphan_tasks(sandbox, reboots);
	lifecycle_drop_guest(sandbox);
	lifecycle_sweep(sandbox);
	if (reboots) {
		events_record(&sandbox->events, EVENT_REBOOT, NULL, NULL);
		if (lifecycle_boot_again(sandbox, NULL, &err) == 0)
			return;
		error_prefix(&err, "the guest rebooted, and could not start again: ");
		sandbox->end = GUEST_FAILED;
		sandbox->ending = cause = outcome_of_error(&err);
		orphan_tasks(sandbox, false);
	}
	FOR_EACH_IN (task, &sandbox->tasks)
		task->forgotten = true;
	journal_flush(&sandbox->network.journal, true);
	sandbox->goal = MAX(sandbox->goal, GOAL_STOP);
	const struct outcome *loss = lifecycle_loss(sandbox);
	bool crashed = loss || sandbox->end == GUEST_FAILED;
	if (loss && sandbox->end == GUEST_FAILED)
		text_append(cause.why.text, sizeof(cause.why.text), "; %s", loss->why.text);
	else if (sandbox->end != GUEST_FAILED)
		cause = loss ? *loss : sandbox->ending;
	const char *reason = cause.why.text;
	events_record_reason(&sandbox->events, crashed ? EVENT_CRASHED : EVENT_STOPPED, reason);
	lifecycle_enter_state(sandbox, crashed ? VMM_STATE_CRASHED : VMM_STATE_STOPPED, reason);
	if (sandbox->goal != GOAL_REMOVE)
		lifecycle_sync_log(sandbox, WAIT_STOPPED);
}

static void expire(struct sandbox *sandbox)
{
	struct outcome why = outcome_of(REPLY_TIMEOUT, STATUS_TIMEOUT,
					"the sandbox's time to live (--ttl) has passed");

	events_record(&sandbox->events, EVENT_EXPIRED, NULL, NULL);
	if (job_interrupt(sandbox, 0, why))
		return;
	FOR_EACH_IN (task, &sandbox->tasks)
		task_interrupt(task, why);
	if (sandbox->one_shot && !sandbox->job.task)
		events_record_limit(&sandbox->events, "time", NULL);
	begin_removal(sandbox, why);
}

void lifecycle_advance(struct sandbox *sandbox)
{
	const struct record *record = &sandbox->record;

	if (clock_now_ns() >= sandbox->save_retry_ns)
		lifecycle_save(sandbox, NULL);
	if (sandbox->goal != GOAL_REMOVE && record_has_expired(record) &&
	    !job_is_past_grace(&sandbox->job))
		expire(sandbox);
	if (!sandbox->guest)
		return;
	if (sandbox->events.has_failed)
		guest_end_for_log(sandbox->guest);
	if (sandbox->guest->end && sandbox->guest->config.is_restored && record->is_persistent &&
	    sandbox->goal != GOAL_REMOVE && guest_has_never_run(sandbox->guest)) {
		fail_to_wake(sandbox);
	} else if (sandbox->guest->end) {
		bury_guest(sandbox);
	} else if (sandbox->guest->failure.known && sandbox->goal == GOAL_RUN) {
		set_ending(sandbox, GOAL_STOP, sandbox->guest->failure);
		enter_stopping(sandbox);
	} else if (record->state == VMM_STATE_STARTING && guest_is_ready(sandbox->guest)) {
		events_record(&sandbox->events, EVENT_READY, NULL, NULL);
		lifecycle_enter_state(sandbox, VMM_STATE_RUNNING, "");
		lifecycle_sweep(sandbox);
	}
}
