#include "lifecycle.h"

#include <unistd.h>

#include "booting.h"
#include "disks.h"
#include "sleep.h"

/* On a full disk most of these steps fail, and a sandbox must be removable even so. */
int lifecycle_adopt(struct sandbox *sandbox, const char *name, struct error *err)
{
	struct record *record = &sandbox->record;
	struct error ignored;
	int result = record_writer_adopt(&sandbox->writer, name, err);

	if (result <= 0)
		return result;
	bool was_lost = record_is_active(record);
	sandbox->tasks.next_id = (uint32_t)record->next_task;
	if (record->lost_write)
		sandbox->lost_writes.first_kept =
			outcome_of(REPLY_ERROR, VMM_ERROR_HOST, record->lost_write);
	if (!record->damaged)
		events_open(&sandbox->events, record, &ignored);
	if (was_lost)
		events_record_reason(&sandbox->events, EVENT_LOST, RECORD_LOST);
	sandbox_adopt_state(sandbox);
	if (!record->is_persistent)
		lifecycle_remove(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, RECORD_LOST));
	if (record->damaged || !record->is_persistent)
		return 1;
	bool sleeps = sandbox->state == STATE_SLEEPING;
	bool is_stale = was_lost || sleeps || record->expires_at_ms || record->cgroup;
	directory_listen(&sandbox->writer.directory, &ignored);
	booting_clean_outside(sandbox, &ignored);
	if (!sleeps)
		sandbox->writer.memory[0] = '\0';
	record_writer_sweep(&sandbox->writer);
	if (is_stale)
		sandbox_write_record_at_rest(sandbox);
	if (sleeps)
		sleep_adopt(sandbox);
	return home_leave_working_directory(err) < 0 ? -1 : 1;
}

int lifecycle_commit(struct sandbox *sandbox, struct error *err)
{
	sandbox->record.is_persistent = true;
	record_writer_set_timer(&sandbox->writer);
	if (sandbox_write_record(sandbox, err) < 0)
		return -1;
	if (fsync(sandbox->writer.directory.parent) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	return home_leave_working_directory(err);
}

int lifecycle_start(struct sandbox *sandbox, const struct vmm_config *given, struct error *err)
{
	if (booting_reopen(sandbox, err) < 0 ||
	    disks_await_release(&sandbox->record, sandbox->writer.directory.fd, err) < 0)
		return -1;
	int result = booting_configure_network(sandbox, given, NULL, err);
	if (result <= 0)
		return result;
	if (events_record(&sandbox->events, EVENT_START, NULL, err) < 0)
		return -1;
	sandbox->lost_writes = (struct lost_writes){ 0 };
	if (booting_restart(sandbox, NULL, err) == 0)
		return 1;
	events_record_reason(&sandbox->events, EVENT_STOPPED, err->text);
	return -1;
}

static void prepare_to_end(struct sandbox *sandbox, struct outcome why)
{
	if (state_is_active(sandbox->state))
		sandbox_sample_usage(sandbox, true);
	outcome_settle(&sandbox->ending.why, why);
	save_cancel(&sandbox->save, why.why.text);
}

void lifecycle_stop(struct sandbox *sandbox, uint64_t grace_ms, const char *why)
{
	if (!sandbox->guest || !state_allows(sandbox->state, TRIGGER_STOP))
		return;
	events_record_reason(&sandbox->events, EVENT_STOP, why);
	prepare_to_end(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why));
	guest_stop(sandbox->guest, MIN(grace_ms, UINT32_MAX));
	sandbox_transition(sandbox, TRIGGER_STOP, "");
}

/* Only a sleeper's memory can still hold writes. An earlier guest's losses are not a removal's. */
static bool removal_loses_writes(const struct sandbox *sandbox)
{
	const struct vmm_config *config = &sandbox->record.config;

	return sandbox->state == STATE_SLEEPING &&
	       (config_has_writable(config->disks) || config_has_writable(config->volumes)) &&
	       checkpoint_is_unflushed(sandbox->writer.directory.fd);
}

void lifecycle_begin_removal(struct sandbox *sandbox, struct outcome why)
{
	struct guest *guest = sandbox->guest;

	if (!guest && !sandbox->is_run)
		sandbox->lost_writes.is_unflushed = removal_loses_writes(sandbox);
	/* No client may be left to hear of it. */
	if (sandbox->state == STATE_SLEEPING && sandbox->lost_writes.is_unflushed)
		events_record_reason(&sandbox->events, EVENT_CRASHED, LOST_WRITES_UNFLUSHED);
	sandbox->ending.why = why;
	audit_log_promise_end(&sandbox->events.log);
	prepare_to_end(sandbox, why);
	if (guest && (disks_are_kept(&guest->config) || sandbox->record.config.evidence))
		guest_kill(guest);
	else if (guest)
		guest_switch_off(guest);
	sandbox_transition(sandbox, TRIGGER_REMOVE, "");
}

void lifecycle_remove(struct sandbox *sandbox, struct outcome why)
{
	if (state_is_being_removed(sandbox->state))
		return;
	events_record_reason(&sandbox->events, EVENT_REMOVE, why.why.text);
	lifecycle_begin_removal(sandbox, why);
}

/* After a reboot, the tasks that the last guest never heard of are left for the next. */
static void orphan_tasks(struct sandbox *sandbox, bool spares_unsent)
{
	struct outcome outcome = sandbox->ending.why;

	if (outcome.kind == REPLY_ERROR && sandbox->ending.how != GUEST_FAILED)
		text_append(outcome.why.text, sizeof(outcome.why.text),
			    " before the command finished");
	tasks_orphan(&sandbox->tasks, &outcome, spares_unsent);
}

static void note_guest_end(struct sandbox *sandbox)
{
	const struct guest *guest = sandbox->guest;
	struct ending *ending = &sandbox->ending;

	lost_writes_finish(&sandbox->lost_writes, guest);
	ending->how = guest->end;
	if (!ending->why.known || (guest->end == GUEST_FAILED && sandbox->state != STATE_REMOVING))
		ending->why = guest->outcome;
	ending->console.kind = REPLY_CONSOLE;
	if (ending->why.show_console)
		snprintf(ending->console.text, sizeof(ending->console.text), "%s",
			 guest->agent.console.last_lines);
}

static int reboot(struct sandbox *sandbox)
{
	struct error err;

	events_record(&sandbox->events, EVENT_REBOOT, NULL, NULL);
	if (booting_restart(sandbox, NULL, &err) == 0)
		return 0;
	error_prefix(&err, "the guest rebooted, and could not start again: ");
	sandbox->ending.how = GUEST_FAILED;
	sandbox->ending.why = outcome_of_error(&err);
	orphan_tasks(sandbox, false);
	return -1;
}

/* FAILURE is the guest's own, which the reason for a removal may have replaced in the ending. */
static void come_to_rest(struct sandbox *sandbox, struct error failure)
{
	const struct outcome *loss = sandbox_loss(sandbox);
	bool has_failed = sandbox->ending.how == GUEST_FAILED, has_crashed = has_failed || loss;
	const char *reason = has_failed ? failure.text
			     : loss	? loss->why.text
					: sandbox->ending.why.why.text;

	if (has_failed && loss)
		text_append(failure.text, sizeof(failure.text), "; %s", loss->why.text);
	tasks_forget(&sandbox->tasks);
	rate_limiter_flush(&sandbox->network.limiter, true);
	events_record_reason(&sandbox->events, has_crashed ? EVENT_CRASHED : EVENT_STOPPED, reason);
	sandbox_transition(sandbox, has_crashed ? TRIGGER_GUEST_CRASHED : TRIGGER_GUEST_ENDED,
			   reason);
	if (sandbox->state != STATE_ERASING)
		sandbox_sync_log(sandbox, WAIT_STOPPED);
}

static void finish_guest(struct sandbox *sandbox)
{
	const struct guest *guest = sandbox->guest;
	struct error failure = guest->outcome.why;
	/* A guest that reboots before it can run a command would do so for ever. */
	bool reboots = guest->end == GUEST_REBOOTED && state_is_active(sandbox->state) &&
		       sandbox->record.is_persistent && guest_is_ready(guest);

	note_guest_end(sandbox);
	orphan_tasks(sandbox, reboots);
	booting_drop_guest(sandbox, false);
	sandbox->writer.memory[0] = '\0';
	record_writer_sweep(&sandbox->writer);
	if (!reboots)
		come_to_rest(sandbox, failure);
	else if (reboot(sandbox) < 0)
		come_to_rest(sandbox, sandbox->ending.why.why);
}

/* The guest is kept, without its monitor, until the session and the gateway are done with it. */
static void handle_guest_end(struct sandbox *sandbox)
{
	struct guest *guest = sandbox->guest;

	save_cancel(&sandbox->save, guest->outcome.why.text);
	guest_end_monitor(guest);
	bool falls_asleep = sandbox->state == STATE_FALLING_ASLEEP;
	bool sleeps_on = guest->config.is_restored && !guest->monitor.ready &&
			 sandbox->record.is_persistent &&
			 state_allows(sandbox->state, TRIGGER_WAKE_FAILED);
	bool has_reported = agent_end(&guest->agent, falls_asleep || sleeps_on);
	if (!network_drain(&sandbox->network) || !has_reported)
		return;
	if (falls_asleep)
		sleep_finish(sandbox);
	else if (sleeps_on)
		sleep_fail_to_wake(sandbox);
	else
		finish_guest(sandbox);
}

static void finish_migration(struct sandbox *sandbox)
{
	struct error why;

	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->wait == WAIT_SAVED)
			client->wait = WAIT_REMOVED;
		else if (client->task && task_is_in_guest(client->task) &&
			 !client->task->is_agent_request)
			reply_text(client->socket, REPLY_WARNING, 0,
				   "the command goes on; follow it there with: `vmm attach %s %u`",
				   sandbox_name(sandbox), client->task->id);
	}
	error_set(&why, 0, "the sandbox moved to %s", sandbox->save.name);
	lifecycle_remove(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why.text));
}

static void pump_save(struct sandbox *sandbox)
{
	enum save_event event = save_pump(&sandbox->save);
	struct error err;

	if (event == SAVE_MIGRATED)
		finish_migration(sandbox);
	if (event == SAVE_CHECKPOINTED && sleep_begin(sandbox, &err) < 0)
		save_fail(&sandbox->save, &err);
}

void lifecycle_pump(struct sandbox *sandbox)
{
	struct guest *guest = sandbox->guest;

	/* A guest that has ended cannot be saved, and handle_guest_end() says so. */
	if (!guest || !guest->end)
		pump_save(sandbox);
	if (!guest)
		return;
	if (sandbox->events.has_failed && !guest->end)
		guest_end_for_log(guest);
	if (guest->end) {
		handle_guest_end(sandbox);
	} else if (guest->failure.known && state_is_active(sandbox->state)) {
		prepare_to_end(sandbox, guest->failure);
		sandbox_transition(sandbox, TRIGGER_STOP, "");
	} else if (state_allows(sandbox->state, TRIGGER_READY) && guest_is_ready(guest)) {
		events_record(&sandbox->events, EVENT_READY, NULL, NULL);
		sandbox_transition(sandbox, TRIGGER_READY, "");
		record_writer_sweep(&sandbox->writer);
	}
}
