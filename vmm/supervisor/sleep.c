#include <malloc.h>
#include <unistd.h>

#include "disks.h"
#include "ledger.h"
#include "sandbox.h"
#include "variables.h"

static int load(struct sandbox *sandbox, struct checkpoint *saved, bool is_whole, struct error *err)
{
	struct slumber *slumber = &sandbox->slumber;

	if (checkpoint_load(sandbox->directory.fd, saved, is_whole, err) < 0)
		return fail_within(err, "its checkpoint ");
	if (!is_whole || slumber->has_tasks)
		return 0;
	slumber->has_tasks =
		ledger_load(saved->ledger, &sandbox->tasks, &sandbox->network.names, err) == 0;
	return slumber->has_tasks ? 0 : -1;
}

/* Commands that somebody waits for stay as they are. The rest are in the checkpoint. */
static void shrink(struct sandbox *sandbox)
{
	struct slumber *slumber = &sandbox->slumber;

	if (!slumber->has_news && tasks_drop_all(&sandbox->tasks))
		slumber->has_tasks = false;
	slumber->demands = tasks_count_demands(&sandbox->tasks);
	malloc_trim(0);
}

/* A new supervisor takes the proxies from its own environment, but never a secret. */
static int draw_terms(struct sandbox *sandbox, const struct checkpoint *saved,
		      const struct request *request, struct error *err)
{
	struct request own = { 0 };
	int result = 0;

	if (request)
		return lifecycle_draw_terms(sandbox, request, saved->authority, err);
	if (sandbox->network.terms)
		return 0;
	FOR_EACH_TEXT (name, request_host_variables)
		result = result
				 ?: variables_copy(&own.config.host_environment,
						   (const char *const *)environ, *name, err);
	result = result ?: lifecycle_draw_terms(sandbox, &own, saved->authority, err);
	variables_free(own.config.host_environment);
	return result;
}

int sleep_begin(struct sandbox *sandbox, struct error *err)
{
	usage_sample(sandbox, true);
	sandbox->record.state = VMM_STATE_SLEEPING;
	if (lifecycle_save(sandbox, err) < 0) {
		sandbox->record.state = VMM_STATE_RUNNING;
		return -1;
	}
	lifecycle_drop_guest(sandbox);
	disks_hold(&sandbox->record, &sandbox->slumber.held);
	journal_flush(&sandbox->network.journal, true);
	events_record(&sandbox->events, EVENT_SLEEP, NULL, NULL);
	lifecycle_sync_log(sandbox, WAIT_SAVED);
	lifecycle_sweep(sandbox);
	sandbox->slumber.has_tasks = true;
	sandbox->slumber.has_news =
		tasks_count_demands(&sandbox->tasks) != sandbox->slumber.demands;
	sandbox->slumber.is_wanted = sandbox->slumber.has_news;
	shrink(sandbox);
	return 0;
}

/* What fails here is tried again by the next waking, which has somebody to tell. */
void sleep_go_on(struct sandbox *sandbox)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	struct error ignored;

	if (load(sandbox, &saved, false, &ignored) == 0)
		draw_terms(sandbox, &saved, NULL, &ignored);
	network_doze(&sandbox->network, &ignored);
	disks_release(&sandbox->slumber.held);
	disks_hold(&sandbox->record, &sandbox->slumber.held);
	shrink(sandbox);
}

int sleep_wake(struct sandbox *sandbox, const struct request *request, struct error *err)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };

	disks_release(&sandbox->slumber.held);
	if (lifecycle_reopen(sandbox, err) == 0 && load(sandbox, &saved, true, err) == 0 &&
	    draw_terms(sandbox, &saved, request, err) == 0 &&
	    events_record(&sandbox->events, EVENT_WAKE, NULL, err) == 0 &&
	    lifecycle_boot_again(sandbox, &saved, err) == 0)
		return 0;
	error_prefix(err, "cannot wake the sandbox %s: ", sandbox->directory.name);
	lifecycle_enter_state(sandbox, VMM_STATE_SLEEPING, err->text);
	sleep_go_on(sandbox);
	return -1;
}

void sleep_pump(struct sandbox *sandbox)
{
	struct slumber *slumber = &sandbox->slumber;
	bool has_failed = slumber->has_failed;
	struct error ignored;

	slumber->has_failed = false;
	if (!sleep_is_on(sandbox) || sleep_is_held(sandbox) || sandbox->goal == GOAL_REMOVE)
		return;
	if (has_failed)
		network_turn_callers_away(&sandbox->network);
	uint64_t demands = tasks_count_demands(&sandbox->tasks);
	slumber->has_news |= demands != slumber->demands;
	if (!slumber->is_wanted && demands == slumber->demands &&
	    !network_has_caller(&sandbox->network))
		return;
	slumber->is_wanted = false;
	slumber->demands = demands;
	if (sandbox->moved_to[0] || sleep_wake(sandbox, NULL, &ignored) < 0)
		network_turn_callers_away(&sandbox->network);
}

int sleep_list_tasks(struct sandbox *sandbox, char **text, size_t *size, struct error *err)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };

	if (load(sandbox, &saved, true, err) < 0)
		return fail_within(err, "the sandbox %s sleeps, and ", sandbox->directory.name);
	int result = tasks_list(&sandbox->tasks, text, size, err);
	shrink(sandbox);
	return result;
}

void sleep_discard(struct sandbox *sandbox, const char *why)
{
	const struct outcome outcome = outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why);

	FOR_EACH_IN (task, &sandbox->tasks) {
		task_orphan(task, &outcome);
		task->forgotten = true;
	}
	sandbox->slumber.has_tasks = sandbox->slumber.has_news = false;
	sandbox->goal = MAX(sandbox->goal, GOAL_STOP);
	disks_release(&sandbox->slumber.held);
	network_close(&sandbox->network);
	events_record_reason(&sandbox->events, EVENT_STOPPED, why);
	lifecycle_enter_state(sandbox, VMM_STATE_STOPPED, why);
	lifecycle_sync_log(sandbox, WAIT_TURN);
	lifecycle_sweep(sandbox);
}
