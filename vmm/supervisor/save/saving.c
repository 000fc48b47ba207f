/* The steps of a save, as its helper asks for them. */
#include <fcntl.h>

#include "disks.h"
#include "fd.h"
#include "ledger.h"
#include "message.h"
#include "saving.h"

#define PAUSE_TIMEOUT_MS 600000 /* a slow disk may have much to sync */
#define FREEZE_TIMEOUT_MS 10000
#define LEAST_RUN_MS UINT64_C(2) /* the shortest run of a guest that is slowed */
#define LEAST_PERIOD_MS 30

static void order_monitor(struct sandbox *sandbox, enum monitor_order_kind kind, uint32_t flags,
			  int fd)
{
	monitor_order(
		&sandbox->guest->monitor,
		(struct monitor_order){ kind, .ticket = sandbox->saving.ticket, .flags = flags },
		fd);
}

static int order_copy(struct sandbox *sandbox, uint32_t flags, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	int stream = fcntl(saving->copies, F_DUPFD_CLOEXEC, 0);

	if (stream < 0)
		return fail_errno(err, "cannot give the monitor a socket");
	sandbox->guest->has_base = false;
	order_monitor(sandbox, MONITOR_COPY, saving->copy_flags | flags, stream);
	saving->copy_flags &= ~(uint32_t)MONITOR_ALL;
	return 0;
}

static void take_turn(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;
	uint64_t run_percent = 100 - saving->hold_percent;
	uint64_t period_ms = MAX(LEAST_PERIOD_MS, 100 * LEAST_RUN_MS / run_percent);

	saving->is_held = !saving->is_held;
	agent_excuse(&sandbox->guest->agent, true);
	order_monitor(sandbox, saving->is_held ? MONITOR_HOLD : MONITOR_RESUME, 0, -1);
	saving->deadline_ns = clock_after_ms(
		period_ms * (saving->is_held ? saving->hold_percent : run_percent) / 100);
}

static int let_helper_proceed(struct saving *saving, int fd, struct error *err)
{
	const struct order order = { .kind = saving->is_unflushed ? ORDER_PROCEED_UNFLUSHED
								  : ORDER_PROCEED };

	return message_send(saving->helper.socket, &order, sizeof(order), &fd, 1) < 0
		       ? fail_errno(err, "cannot reach " HELPER_SNAPSHOT)
		       : 0;
}

static void order_pause(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;

	saving->phase = SAVING_PAUSING;
	saving->paused_ns = clock_now_ns();
	saving->deadline_ns = clock_after_ms(PAUSE_TIMEOUT_MS);
	if (!sandbox->guest)
		return;
	agent_excuse(&sandbox->guest->agent, true);
	order_monitor(sandbox, MONITOR_PAUSE, saving->kind == ORDER_MIGRATE ? 0 : MONITOR_FLUSH,
		      -1);
}

static bool is_for_clones(const struct saving *saving)
{
	return saving->kind == ORDER_SNAPSHOT && !saving->is_disk_only;
}

/* A sleeper may be removed without waking, so its programs must not write after the sync. */
static bool freezes_before_sync(const struct sandbox *sandbox)
{
	return sandbox->saving.kind == ORDER_SLEEP && disks_are_kept(&sandbox->guest->config);
}

static int begin_scrub(struct sandbox *sandbox, enum saving_step step, struct error *err)
{
	struct guest *guest = sandbox->guest;
	uint64_t memory_end = guest->config.boot.memory_bytes + LAYOUT_HOLE_END - LAYOUT_HOLE_START;

	sandbox->saving.phase = SAVING_SCRUBBING;
	sandbox->saving.deadline_ns = clock_after_ms(guest_flush_ms(guest));
	agent_excuse(&guest->agent, true);
	if (step == STEP_LIST_FREE)
		return cloning_list_free(&guest->agent.cloning, memory_end, err);
	cloning_scrub(&guest->agent.cloning);
	return 0;
}

static void warn_of_cloning(struct sandbox *sandbox)
{
	const struct error warning = cloning_warning(&sandbox->guest->agent.cloning);

	if (warning.text[0])
		clients_tell(sandbox, WAIT_SAVED, REPLY_WARNING, 0, warning.text);
}

static int end_scrub(struct sandbox *sandbox, struct error *err)
{
	struct agent *agent = &sandbox->guest->agent;

	sandbox->saving.phase = SAVING_AHEAD;
	sandbox->saving.deadline_ns = CLOCK_NEVER;
	agent_excuse(agent, false);
	if (agent->cloning.request.type == WIRE_LIST_FREE)
		warn_of_cloning(sandbox);
	return let_helper_proceed(&sandbox->saving, agent->cloning.free_pages, err);
}

/* The programs are saved as frozen, so that a clone's cannot run until its agent has reseeded it.
 */
static void begin_freeze(struct sandbox *sandbox)
{
	struct guest *guest = sandbox->guest;

	sandbox->saving.phase = SAVING_FREEZING;
	sandbox->saving.deadline_ns =
		clock_after_ms(MIN(sandbox->record.config.agent_timeout_ms, FREEZE_TIMEOUT_MS));
	agent_excuse(&guest->agent, true);
	cloning_freeze(&guest->agent.cloning);
}

/* A disk may be used or compared without the guest's memory, so it gets what that holds for it. */
static int prepare_pause(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;

	saving->is_unflushed = guest && sandbox->moved_to[0];
	if (guest && !sandbox->moved_to[0] && saving->kind != ORDER_MIGRATE) {
		saving->phase = SAVING_SYNCING;
		saving->deadline_ns = clock_after_ms(guest_flush_ms(guest));
		if (freezes_before_sync(sandbox))
			cloning_freeze(&guest->agent.cloning);
		agent_sync(&guest->agent);
		return 0;
	}
	/* Now, or the guest would wait for this to be synced. */
	if (saving->kind == ORDER_MIGRATE) {
		memcpy(sandbox->moved_to, saving->name, sizeof(sandbox->moved_to));
		if (lifecycle_save(sandbox, err) < 0)
			return -1;
	}
	order_pause(sandbox);
	return 0;
}

/* A saved guest would go on with no sign that its disks lack what it has written. */
static int check_writes(struct sandbox *sandbox, struct error *err)
{
	lost_writes_check(&sandbox->lost_writes, sandbox->guest);
	const struct outcome *loss = lost_writes_error(&sandbox->lost_writes, true);
	if (loss && !sandbox->saving.is_for_diff)
		return fail(err, "%s; make room or mend that, then stop the sandbox and start it",
			    loss->why.text);
	if (loss)
		clients_tell(sandbox, WAIT_SAVED, REPLY_WARNING, 0, loss->why.text);
	return 0;
}

static int use_pause(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;

	saving->phase = SAVING_PAUSED;
	saving->deadline_ns = CLOCK_NEVER;
	if (guest && guest->pause.text[0])
		return fail(err, "cannot sync its disks: %s", guest->pause.text);
	if (guest && check_writes(sandbox, err) < 0)
		return -1;
	if (saving->kind == ORDER_SNAPSHOT && !sandbox->record.config.read_only &&
	    freeze_top(sandbox, saving->frozen, err) < 0)
		return -1;
	memcpy(saving->frozen, sandbox->frozen, sizeof(saving->frozen));
	if (!guest || saving->is_disk_only)
		return let_helper_proceed(saving, -1, err);
	if (order_copy(sandbox, MONITOR_WITH_STATE, err) < 0)
		return -1;
	/* These would not be in the ledger. */
	FOR_EACH_IN (task, &sandbox->tasks)
		if (saving->kind != ORDER_SNAPSHOT)
			task_flush_transcripts(task);
	sandbox->tasks.saved_strain = guest->agent.strain;
	sandbox->tasks.saved_boot_id = guest->agent.cloning.boot_id;
	sandbox->slumber.demands = tasks_count_demands(&sandbox->tasks);
	AUTO_CLOSE int ledger = ledger_save(&sandbox->tasks, &sandbox->network.names, err);
	return ledger < 0 ? -1 : let_helper_proceed(saving, ledger, err);
}

void saving_resume(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;

	if (saving->phase == SAVING_RESUMED)
		return;
	saving->phase = SAVING_RESUMED;
	saving->pause_ns = clock_now_ns() - saving->paused_ns;
	if (!sandbox->guest)
		return;
	order_monitor(sandbox, MONITOR_RESUME, 0, -1);
	agent_excuse(&sandbox->guest->agent, false);
	if (is_for_clones(saving) || freezes_before_sync(sandbox))
		cloning_thaw(&sandbox->guest->agent.cloning);
}

static int take_step(struct sandbox *sandbox, const struct reply *reply, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	switch ((enum saving_step)reply->value) {
	case STEP_COPY:
		text_to_number(reply->text, 99, &saving->hold_percent);
		if (saving->hold_percent && saving->deadline_ns == CLOCK_NEVER)
			take_turn(sandbox);
		return order_copy(sandbox, 0, err);
	case STEP_SCRUB:
	case STEP_LIST_FREE:
		return begin_scrub(sandbox, (enum saving_step)reply->value, err);
	case STEP_PAUSE:
		return prepare_pause(sandbox, err);
	case STEP_RESUME:
		saving_resume(sandbox);
		break;
	case STEP_LET_GO:
		saving->phase = SAVING_LET_GO;
		saving->pause_ns = clock_now_ns() - saving->paused_ns;
		return let_helper_proceed(saving, -1, err);
	case STEP_DISK:
		snprintf(saving->frozen, sizeof(saving->frozen), "%.*s", (int)CHAIN_TEXT_BYTES - 1,
			 reply->text);
		break;
	case STEP_MEMORY:
		snprintf(saving->memory, sizeof(saving->memory), "%.*s", (int)CHAIN_TEXT_BYTES - 1,
			 reply->text);
		break;
	}
	return 0;
}

void saving_watch(struct saving *saving, struct pollset *set)
{
	pollset_add(set, saving->helper.socket, POLLIN, &saving->has_reply);
	if (saving_is_on(saving))
		pollset_add_deadline(set, saving->deadline_ns);
}

static int hear_helper(struct sandbox *sandbox, struct error *err)
{
	static struct reply reply;

	sandbox->saving.has_reply = false;
	if (message_receive(sandbox->saving.helper.socket, &reply, sizeof(reply), NULL, 0) <= 0)
		return fail_as(err, VMM_ERROR_INTERNAL, HELPER_SNAPSHOT " was killed");
	if (reply.kind == REPLY_ERROR)
		return fail_as(err, (int)reply.value, "%s", reply.text);
	if (reply.kind == REPLY_WARNING)
		clients_tell(sandbox, WAIT_SAVED, REPLY_WARNING, 0, reply.text);
	if (reply.kind == REPLY_STEP)
		return take_step(sandbox, &reply, err);
	return reply.kind == REPLY_EXIT ? saving_finish(sandbox, err) : 0;
}

static bool is_overdue(const struct saving *saving)
{
	return clock_now_ns() >= saving->deadline_ns;
}

static int advance(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	const struct guest *guest = sandbox->guest;

	if (saving->kind != ORDER_SLEEP && saving->phase != SAVING_LET_GO &&
	    !clients_have(&sandbox->clients, WAIT_SAVED))
		return fail(err, "its caller has gone");
	if (saving->has_reply && hear_helper(sandbox, err) < 0)
		return -1;
	if (!saving_is_on(saving))
		return 0;
	bool is_late = is_overdue(saving);
	if (saving->phase == SAVING_AHEAD && is_late)
		take_turn(sandbox);
	if (saving->phase == SAVING_SCRUBBING &&
	    (is_late || !cloning_awaits_answer(&guest->agent.cloning)))
		return end_scrub(sandbox, err);
	if (saving->phase == SAVING_SYNCING && is_late) {
		saving->is_unflushed = true;
		clients_tell(sandbox, WAIT_SAVED, REPLY_WARNING, 0,
			     "the guest did not write out its files in time, so its disks are as "
			     "after a crash");
	}
	if (saving->phase == SAVING_SYNCING && (is_late || !guest->agent.awaits_sync))
		(is_for_clones(saving) ? begin_freeze : order_pause)(sandbox);
	if (saving->phase == SAVING_FREEZING &&
	    (is_overdue(saving) || !cloning_awaits_answer(&guest->agent.cloning))) {
		order_pause(sandbox);
		warn_of_cloning(sandbox);
	}
	if (saving->phase == SAVING_PAUSING && is_overdue(saving))
		return fail_as(err, VMM_ERROR_GUEST, "the guest did not come to rest in time");
	if (saving->phase == SAVING_PAUSING && (!guest || guest->pause.ticket == saving->ticket))
		return use_pause(sandbox, err);
	return 0;
}

void saving_pump(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;
	struct error err;

	if (!saving_is_on(saving) || advance(sandbox, &err) == 0 || !saving_give_up(sandbox, &err))
		return;
	/* If it cannot be put to sleep, its disk at least is kept. */
	if (saving->kind == ORDER_SLEEP || saving_begin(sandbox, NULL, &err) < 0)
		guest_switch_off(sandbox->guest);
}
