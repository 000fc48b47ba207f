#include "sleep.h"

#include <malloc.h>
#include <unistd.h>

#include "booting.h"
#include "disks.h"
#include "variables.h"

static int load_checkpoint(struct sandbox *sandbox, struct checkpoint *saved, bool is_whole,
			   struct error *err)
{
	return checkpoint_load(sandbox->writer.directory.fd, saved, is_whole, err) < 0
		       ? fail_within(err, "its checkpoint ")
		       : 0;
}

/* Loads the checkpoint, and its tasks unless they are in memory. Returns as tasks_load() does. */
static int load(struct sandbox *sandbox, struct checkpoint *saved, struct error *err)
{
	if (tasks_await_load(&sandbox->tasks))
		return 0;
	if (load_checkpoint(sandbox, saved, true, err) < 0)
		return -1;
	int result = sandbox->sleeper.has_tasks
			     ? 1
			     : tasks_load(&sandbox->tasks, saved->saved_tasks, err);
	sandbox->sleeper.has_tasks = result > 0;
	return result;
}

/* Tasks that a client waits for stay in memory. Otherwise the checkpoint has them all. */
static void free_memory(struct sandbox *sandbox)
{
	struct sleeper *sleeper = &sandbox->sleeper;

	if (!sleeper->tasks_changed && tasks_drop_all(&sandbox->tasks))
		sleeper->has_tasks = false;
	sleeper->task_changes = sandbox->tasks.session.task_changes;
	malloc_trim(0);
}

/* With no client to give them, a new supervisor takes its own proxies, but never a secret. */
static int configure_network(struct sandbox *sandbox, const struct checkpoint *saved,
			     const struct vmm_config *given, struct error *err)
{
	struct vmm_config own = { 0 };
	int result = 0;

	if (given)
		return booting_configure_network(sandbox, given, saved->authority, err);
	if (sandbox->network.config)
		return 1;
	FOR_EACH_TEXT (name, config_host_variables)
		if (result == 0)
			result = variables_copy(&own.host_environment, (const char *const *)environ,
						*name, err);
	if (result == 0)
		result = booting_configure_network(sandbox, &own, saved->authority, err);
	variables_free(own.host_environment);
	return result;
}

int sleep_begin(struct sandbox *sandbox, struct error *err)
{
	sandbox_sample_usage(sandbox, true);
	if (sandbox_try_transition(sandbox, TRIGGER_CHECKPOINTED, err) < 0)
		return -1;
	guest_switch_off(sandbox->guest);
	return 0;
}

void sleep_finish(struct sandbox *sandbox)
{
	struct sleeper *sleeper = &sandbox->sleeper;

	booting_drop_guest(sandbox, true);
	sandbox_transition(sandbox, TRIGGER_GUEST_ENDED, "");
	disks_hold(&sandbox->record, &sleeper->locked_disks);
	rate_limiter_flush(&sandbox->network.limiter, true);
	events_record(&sandbox->events, EVENT_SLEEP, NULL, NULL);
	sandbox_sync_log(sandbox, WAIT_SAVED);
	record_writer_sweep(&sandbox->writer);
	sleeper->has_tasks = true;
	sleeper->tasks_changed = sleeper->wake_requested =
		sandbox->tasks.session.task_changes != sandbox->save.task_changes;
	free_memory(sandbox);
	clients_finish(&sandbox->clients, WAIT_SAVED, 0, -1, NULL);
}

/* What fails here is tried again by the next wake, which has somebody to tell. */
void sleep_adopt(struct sandbox *sandbox)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	struct error ignored;

	if (load_checkpoint(sandbox, &saved, false, &ignored) == 0)
		configure_network(sandbox, &saved, NULL, &ignored);
	network_sleep(&sandbox->network, &ignored);
	disks_release(&sandbox->sleeper.locked_disks);
	disks_hold(&sandbox->record, &sandbox->sleeper.locked_disks);
	free_memory(sandbox);
}

static void stay_asleep(struct sandbox *sandbox, struct error *why)
{
	error_prefix(why, "cannot wake the sandbox %s: ", sandbox_name(sandbox));
	if (sandbox->guest)
		booting_drop_guest(sandbox, true);
	sandbox_transition(sandbox, TRIGGER_WAKE_FAILED, why->text);
	sleep_adopt(sandbox);
}

static int restore(struct sandbox *sandbox, const struct vmm_config *given, struct error *err)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };

	int result = booting_reopen(sandbox, err) < 0 ? -1 : load(sandbox, &saved, err);
	if (result > 0)
		result = configure_network(sandbox, &saved, given, err);
	if (result <= 0)
		return result;
	disks_release(&sandbox->sleeper.locked_disks);
	if (events_record(&sandbox->events, EVENT_WAKE, NULL, err) < 0 ||
	    booting_restart(sandbox, &saved, err) < 0 ||
	    guest_load(sandbox->guest, &saved, false, err) < 0)
		return -1;
	return 1;
}

int sleep_wake(struct sandbox *sandbox, const struct vmm_config *given, struct error *err)
{
	int result = restore(sandbox, given, err);

	if (result < 0)
		stay_asleep(sandbox, err);
	return result;
}

void sleep_fail_to_wake(struct sandbox *sandbox)
{
	sandbox->ending.why = sandbox->guest->outcome;
	stay_asleep(sandbox, &sandbox->ending.why.why);
	sandbox->sleeper.wake_failed = true;
}

static bool has_waiting_client(struct sandbox *sandbox)
{
	FOR_EACH_IN (client, &sandbox->clients)
		if (client->wait == WAIT_TURN || client->task)
			return true;
	return false;
}

void sleep_pump(struct sandbox *sandbox)
{
	struct sleeper *sleeper = &sandbox->sleeper;
	bool wake_failed = sleeper->wake_failed;
	struct error ignored;

	sleeper->wake_failed = false;
	if (sandbox->state != STATE_SLEEPING || sandbox_must_stay_asleep(sandbox))
		return;
	if (wake_failed)
		network_reject_callers(&sandbox->network);
	uint64_t task_changes = sandbox->tasks.session.task_changes;
	if (task_changes != sleeper->task_changes)
		sleeper->tasks_changed = sleeper->wake_requested = true;
	sleeper->task_changes = task_changes;
	if (!sleeper->wake_requested && !network_has_caller(&sandbox->network)) {
		if ((sleeper->has_tasks || sandbox->tasks.is_loading) && !sleeper->tasks_changed &&
		    !has_waiting_client(sandbox))
			free_memory(sandbox);
		return;
	}
	int result = sandbox->writer.moved_to[0] ? -1 : sleep_wake(sandbox, NULL, &ignored);
	sleeper->wake_requested = result == 0;
	if (result < 0)
		network_reject_callers(&sandbox->network);
}

int sleep_load_tasks(struct sandbox *sandbox, struct error *err)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	int result = load(sandbox, &saved, err);

	return result < 0 ? fail_within(err, "the sandbox %s sleeps, and ", sandbox_name(sandbox))
			  : result;
}

void sleep_discard(struct sandbox *sandbox, const char *why)
{
	const struct outcome outcome = outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why);

	tasks_orphan(&sandbox->tasks, &outcome, false);
	tasks_forget(&sandbox->tasks);
	sandbox->sleeper.has_tasks = sandbox->sleeper.tasks_changed = false;
	disks_release(&sandbox->sleeper.locked_disks);
	network_close(&sandbox->network);
	events_record_reason(&sandbox->events, EVENT_STOPPED, why);
	sandbox->writer.memory[0] = '\0';
	sandbox_transition(sandbox, TRIGGER_STOP, why);
	sandbox_sync_log(sandbox, WAIT_TURN);
	record_writer_sweep(&sandbox->writer);
}
