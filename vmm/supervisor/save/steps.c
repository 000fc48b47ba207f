#include "steps.h"

#include <fcntl.h>

#include "disks.h"
#include "fd.h"
#include "freeze.h"
#include "message.h"
#include "saved_tasks.h"
#include "snapshot_protocol.h"

#define PAUSE_TIMEOUT_MS 600000 /* A slow disk may have much to sync. */
#define FREEZE_TIMEOUT_MS 10000
#define LEAST_RUN_MS UINT64_C(2) /* A guest that is being slowed runs at least this long. */
#define LEAST_PERIOD_MS 30

static void send_to_monitor(struct save *save, enum monitor_request_kind kind, uint32_t flags,
			    int fd)
{
	monitor_send(&save->of.guest->monitor,
		     (struct monitor_request){ kind, .id = save->id, .flags = flags }, fd);
}

static int request_copy(struct save *save, uint32_t flags, struct error *err)
{
	int stream = fcntl(save->copies, F_DUPFD_CLOEXEC, 0);

	if (stream < 0)
		return fail_errno(err, "cannot give the monitor a socket");
	save->of.guest->can_save_incrementally = false;
	save->of.guest->dirty_log = DIRTY_LOG_BEGUN;
	send_to_monitor(save, MONITOR_COPY, save->copy_flags | flags, stream);
	save->copy_flags &= ~(uint32_t)MONITOR_ALL;
	return 0;
}

static void toggle_throttle(struct save *save)
{
	uint64_t run_percent = 100 - save->hold_percent;
	uint64_t period_ms = MAX(LEAST_PERIOD_MS, 100 * LEAST_RUN_MS / run_percent);

	save->is_held = !save->is_held;
	agent_suspend_heartbeat(&save->of.guest->agent, true);
	send_to_monitor(save, save->is_held ? MONITOR_HOLD : MONITOR_RESUME, 0, -1);
	save->deadline_ns = clock_after_ms(
		period_ms * (save->is_held ? save->hold_percent : run_percent) / 100);
}

static int let_helper_proceed(struct save *save, int fd, struct error *err)
{
	const struct control control = { .kind = save->is_unflushed ? CONTROL_PROCEED_UNFLUSHED
								    : CONTROL_PROCEED };

	return message_send(save->helper.socket, &control, sizeof(control), &fd, 1) < 0
		       ? fail_errno(err, "cannot reach " HELPER_SNAPSHOT)
		       : 0;
}

static void request_pause(struct save *save)
{
	save->phase = SAVE_PAUSING;
	save->paused_ns = clock_now_ns();
	save->deadline_ns = clock_after_ms(PAUSE_TIMEOUT_MS);
	if (!save->of.guest)
		return;
	agent_suspend_heartbeat(&save->of.guest->agent, true);
	send_to_monitor(save, MONITOR_PAUSE, save->kind == SAVE_MIGRATION ? 0 : MONITOR_FLUSH, -1);
}

static bool is_for_clones(const struct save *save)
{
	return save->kind == SAVE_SNAPSHOT && !save->is_disk_only;
}

/* A sleeper may be removed without waking, so its programs must not write after the sync. */
static bool freezes_before_sync(const struct save *save)
{
	return save->kind == SAVE_SLEEP && disks_are_kept(&save->of.guest->config);
}

static int begin_scrub(struct save *save, enum saving_step step, struct error *err)
{
	struct guest *guest = save->of.guest;
	uint64_t memory_end = guest->config.boot.memory_bytes + LAYOUT_HOLE_END - LAYOUT_HOLE_START;

	save->phase = SAVE_SCRUBBING;
	save->deadline_ns = clock_after_ms(guest_flush_ms(guest));
	agent_suspend_heartbeat(&guest->agent, true);
	if (step == STEP_LIST_FREE)
		return cloning_list_free(&guest->agent.cloning, memory_end, err);
	cloning_ask(&guest->agent.cloning, WIRE_SCRUB);
	return 0;
}

static void warn_of_cloning(struct save *save)
{
	const struct error warning = cloning_warning(&save->of.guest->agent.cloning);

	if (warning.text[0])
		clients_warn(save->of.clients, WAIT_SAVED, warning.text);
}

static int end_scrub(struct save *save, struct error *err)
{
	struct agent *agent = &save->of.guest->agent;

	save->phase = SAVE_COPYING;
	save->deadline_ns = CLOCK_NEVER;
	agent_suspend_heartbeat(agent, false);
	if (agent->cloning.type == WIRE_LIST_FREE)
		warn_of_cloning(save);
	session_seal(agent->cloning.free_pages);
	return let_helper_proceed(save, agent->cloning.free_pages, err);
}

/* Programs are saved frozen, so that in a clone they cannot run before it is reseeded. */
static void begin_freeze(struct save *save)
{
	struct guest *guest = save->of.guest;

	save->phase = SAVE_FREEZING;
	save->deadline_ns = clock_after_ms(
		MIN(save->of.writer->record->config.agent_timeout_ms, FREEZE_TIMEOUT_MS));
	agent_suspend_heartbeat(&guest->agent, true);
	cloning_ask(&guest->agent.cloning, WIRE_FREEZE);
}

/* The disk may be used without the guest's memory, so the guest first writes out its files. */
static int prepare_pause(struct save *save, struct error *err)
{
	struct guest *guest = save->of.guest;

	save->is_unflushed = guest && save->of.writer->moved_to[0];
	if (guest && !save->of.writer->moved_to[0] && save->kind != SAVE_MIGRATION) {
		save->phase = SAVE_SYNCING;
		save->deadline_ns = clock_after_ms(guest_flush_ms(guest));
		if (freezes_before_sync(save))
			cloning_ask(&guest->agent.cloning, WIRE_FREEZE);
		agent_sync(&guest->agent);
		return 0;
	}
	/* The record is synced before the pause, so that the guest does not wait for that. */
	if (save->kind == SAVE_MIGRATION) {
		memcpy(save->of.writer->moved_to, save->name, sizeof(save->of.writer->moved_to));
		if (record_writer_save(save->of.writer, err) < 0)
			return -1;
	}
	request_pause(save);
	return 0;
}

/* A saved guest would go on with no sign that its disks lack what it has written. */
static int check_writes(struct save *save, struct error *err)
{
	lost_writes_check(save->of.lost_writes, save->of.guest);
	const struct outcome *loss = lost_writes_error(save->of.lost_writes, true);
	if (loss && !save->is_for_diff)
		return fail(err, "%s; make room or mend that, then stop the sandbox and start it",
			    loss->why.text);
	if (loss)
		clients_warn(save->of.clients, WAIT_SAVED, loss->why.text);
	return 0;
}

static int use_pause(struct save *save, struct error *err)
{
	struct guest *guest = save->of.guest;

	save->phase = SAVE_PAUSED;
	save->deadline_ns = CLOCK_NEVER;
	if (guest && guest->pause.text[0])
		return fail(err, "cannot sync its disks: %s", guest->pause.text);
	if (guest && check_writes(save, err) < 0)
		return -1;
	if (save->kind == SAVE_SNAPSHOT && !save->of.writer->record->config.read_only &&
	    freeze_top(save->of.writer, guest, save->frozen, err) < 0)
		return -1;
	memcpy(save->frozen, save->of.writer->frozen, sizeof(save->frozen));
	if (!guest || save->is_disk_only)
		return let_helper_proceed(save, -1, err);
	if (request_copy(save, MONITOR_WITH_STATE, err) < 0)
		return -1;
	/* The transcripts are not saved, so they are logged now if the guest is going away. */
	session_send(&save->of.tasks->session, SESSION_PAUSE, 0, save->kind != SAVE_SNAPSHOT);
	save->phase = SAVE_PAUSING_SESSION;
	return 0;
}

static int use_session_answer(struct save *save, struct error *err)
{
	struct session *session = &save->of.tasks->session;

	if (session->refusal.text[0])
		return fail(err, "cannot save its commands: %s", session->refusal.text);
	if (save->phase == SAVE_WRITING_TASKS) {
		AUTO_CLOSE int file = fd_take(&save->tasks_file);

		save->phase = SAVE_PAUSED;
		session_seal(file);
		return let_helper_proceed(save, file, err);
	}
	save->tasks_file = saved_tasks_write(&save->of.guest->agent, &save->of.network->names, err);
	if (save->tasks_file < 0)
		return -1;
	save->phase = SAVE_WRITING_TASKS;
	save->task_changes = session->task_changes;
	return 0;
}

void steps_resume_guest(struct save *save)
{
	if (save->phase == SAVE_RESUMED)
		return;
	save->phase = SAVE_RESUMED;
	save->pause_ns = clock_now_ns() - save->paused_ns;
	if (!save->of.guest)
		return;
	send_to_monitor(save, MONITOR_RESUME, 0, -1);
	agent_suspend_heartbeat(&save->of.guest->agent, false);
	if (is_for_clones(save) || freezes_before_sync(save))
		cloning_ask(&save->of.guest->agent.cloning, WIRE_THAW);
}

int steps_take(struct save *save, const struct reply *reply, struct error *err)
{
	switch ((enum saving_step)reply->value) {
	case STEP_COPY:
		text_to_number(reply->text, 99, &save->hold_percent);
		if (save->hold_percent && save->deadline_ns == CLOCK_NEVER)
			toggle_throttle(save);
		return request_copy(save, 0, err);
	case STEP_SCRUB:
	case STEP_LIST_FREE:
		return begin_scrub(save, (enum saving_step)reply->value, err);
	case STEP_PAUSE:
		return prepare_pause(save, err);
	case STEP_RESUME:
		steps_resume_guest(save);
		break;
	case STEP_LET_GO:
		save->phase = SAVE_HANDED_OVER;
		save->pause_ns = clock_now_ns() - save->paused_ns;
		return let_helper_proceed(save, -1, err);
	case STEP_DISK:
		snprintf(save->frozen, sizeof(save->frozen), "%.*s", (int)CHAIN_TEXT_BYTES - 1,
			 reply->text);
		break;
	case STEP_MEMORY:
		snprintf(save->memory, sizeof(save->memory), "%.*s", (int)CHAIN_TEXT_BYTES - 1,
			 reply->text);
		break;
	}
	return 0;
}

static bool is_overdue(const struct save *save)
{
	return clock_now_ns() >= save->deadline_ns;
}

int steps_advance(struct save *save, struct error *err)
{
	const struct guest *guest = save->of.guest;

	bool is_late = is_overdue(save);
	if (save->phase == SAVE_COPYING && is_late)
		toggle_throttle(save);
	if (save->phase == SAVE_SCRUBBING &&
	    (is_late || !cloning_awaits_answer(&guest->agent.cloning)))
		return end_scrub(save, err);
	if (save->phase == SAVE_SYNCING && is_late) {
		save->is_unflushed = true;
		clients_warn(save->of.clients, WAIT_SAVED,
			     "the guest did not write out its files in time, so its disks are as "
			     "after a crash");
	}
	if (save->phase == SAVE_SYNCING && (is_late || !guest->agent.awaits_sync))
		(is_for_clones(save) ? begin_freeze : request_pause)(save);
	if (save->phase == SAVE_FREEZING &&
	    (is_overdue(save) || !cloning_awaits_answer(&guest->agent.cloning))) {
		request_pause(save);
		warn_of_cloning(save);
	}
	if (save->phase == SAVE_PAUSING && is_overdue(save))
		return fail_as(err, VMM_ERROR_GUEST, "the guest did not come to rest in time");
	if (save->phase == SAVE_PAUSING && (!guest || guest->pause.id == save->id))
		return use_pause(save, err);
	if ((save->phase == SAVE_PAUSING_SESSION || save->phase == SAVE_WRITING_TASKS) &&
	    session_has_answered(&save->of.tasks->session))
		return use_session_answer(save, err);
	return 0;
}
