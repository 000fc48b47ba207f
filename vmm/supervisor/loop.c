#include "loop.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "confine.h"
#include "dispatch.h"
#include "fd.h"
#include "free_space.h"
#include "host.h"
#include "lifecycle.h"
#include "pages.h"
#include "removal.h"
#include "replies.h"
#include "session_pump.h"
#include "sleep.h"

#define SIGNAL_GRACE_MS 2000

struct loop {
	struct sandbox sandbox;
	struct job job;

	int signals;
	bool has_signal;
	bool is_leaving;      /* A signal has told us to end. */
	bool stop_is_pending; /* The guest has not been stopped for that yet. */
};

static int set_up(struct loop *loop, struct error *err)
{
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	loop->signals = signalfd(-1, &ending, SFD_CLOEXEC);
	if (loop->signals < 0 || fd_set_nonblocking(HELPER_CLIENT_FD) < 0)
		return fail_errno(err, "cannot set up a supervisor");
	job_init(&loop->job, &loop->sandbox);
	return sandbox_init(&loop->sandbox, err);
}

/* Returns 1 if the sandbox is ours to serve, or 0 if it has a supervisor already. */
static int begin(struct loop *loop, struct request request, struct error *err)
{
	if (set_up(loop, err) < 0)
		return -1;
	struct client *first = clients_add(&loop->sandbox.clients, HELPER_CLIENT_FD);
	if (!first)
		return fail(err, "out of memory");
	if (job_is_asked_for(request)) {
		first->wait = WAIT_JOB;
		first->done = supervisor_request_take_done(request);
		if (job_begin(&loop->job, request, err) == 0)
			return 1;
		network_cancel_authority(&loop->sandbox.network);
		return -1;
	}
	int result = lifecycle_adopt(&loop->sandbox, request_address(request)->name, err);
	if (result <= 0)
		return result;
	job_expire_sandbox(&loop->job);
	dispatch_request(&loop->job, first, request);
	return 1;
}

static bool accepts_callers(const struct sandbox *sandbox)
{
	if (!sandbox->guest)
		return !sandbox_must_stay_asleep(sandbox);
	return guest_can_be_called(sandbox->guest) && !sandbox_is_losing_guest(sandbox);
}

static void watch_guest(struct sandbox *sandbox, struct pollset *set)
{
	struct guest *guest = sandbox->guest;

	/* These two may have come about after lifecycle_pump() had its turn. */
	if (guest->end ? !network_is_draining(&sandbox->network) &&
				 session_has_answered(&sandbox->tasks.session)
		       : sandbox->events.has_failed && !guest->failure.known)
		pollset_add_deadline(set, 0);
	if (guest->end)
		return;
	guest_watch(guest, set);
	usage_watch(&sandbox->usage, guest, sandbox->clients.count > 0, set);
	idle_watch(&sandbox->idle, guest, set);
}

/* The tasks wait meanwhile, since the outcome that the guest's end gives them is not known yet. */
static bool has_ended_guest(const struct sandbox *sandbox)
{
	return sandbox->guest && sandbox->guest->end;
}

static void wait_for_events(struct loop *loop)
{
	static struct pollset set;
	struct sandbox *sandbox = &loop->sandbox;

	pollset_clear(&set);
	pollset_add(&set, loop->signals, POLLIN, &loop->has_signal);
	record_writer_watch(&sandbox->writer, &set);
	clients_watch(&sandbox->clients, sandbox->writer.directory.listener, &set);
	session_watch(&sandbox->tasks.session, &set);
	if (!has_ended_guest(sandbox))
		tasks_watch(&sandbox->tasks, &set);
	job_watch(&loop->job, &set);
	save_watch(&sandbox->save, &set);
	inputs_watch(&sandbox->inputs, &set);
	if (sandbox->guest)
		watch_guest(sandbox, &set);
	network_watch(&sandbox->network, accepts_callers(sandbox), &set);
	pollset_wait(&set);
}

/* Most likely the host is going down. A persistent sandbox is shut down, to be started again. */
static void handle_signal_to_end(struct loop *loop)
{
	static const char why[] = "the supervisor was told to end by a signal";
	struct signalfd_siginfo signal;

	if (loop->has_signal && read(loop->signals, &signal, sizeof(signal)) > 0)
		loop->is_leaving = loop->stop_is_pending = true;
	/* A sleep or a migration that is in progress finishes first. */
	if (!loop->stop_is_pending || save_takes_guest(&loop->sandbox.save))
		return;
	loop->stop_is_pending = false;
	if (loop->job.phase != JOB_NONE)
		job_end_early(&loop->job, outcome_of(REPLY_ERROR, VMM_ERROR_INTERNAL, why));
	else
		lifecycle_stop(&loop->sandbox, SIGNAL_GRACE_MS, why);
}

static void handle_lost_tether(struct loop *loop)
{
	struct sandbox *sandbox = &loop->sandbox;

	if (!sandbox->clients.has_lost_tether || !state_allows(sandbox->state, TRIGGER_REMOVE))
		return;
	sandbox->clients.has_lost_tether = false;
	job_remove_sandbox(&loop->job, "its owner has gone");
}

static void pump_tasks(struct sandbox *sandbox)
{
	struct tasks *tasks = &sandbox->tasks;

	if (has_ended_guest(sandbox))
		return;
	if (sandbox->guest)
		agent_apply_pids(&sandbox->guest->agent);
	tasks_pump(tasks);
	if (!sandbox->guest && !tasks->count && !tasks->is_loading)
		session_end(&tasks->session);
}

/* A background command does not count by itself, since it may be a server. */
static bool is_in_use(struct sandbox *sandbox)
{
	FOR_EACH_IN (client, &sandbox->clients)
		if (client->task)
			return true;
	return network_has_connections(&sandbox->network);
}

static void sleep_if_idle(struct sandbox *sandbox)
{
	const struct record *record = &sandbox->record;
	struct error err;

	if (!record->config.idle_ms || !record->is_persistent || !sandbox_is_up(sandbox) ||
	    save_is_under_way(&sandbox->save)) {
		idle_reset(&sandbox->idle);
		return;
	}
	if (idle_has_lasted(&sandbox->idle, sandbox->guest, is_in_use(sandbox)) &&
	    sandbox_begin_save(sandbox, &(struct save_spec){ .kind = SAVE_SLEEP }, &err) < 0)
		events_record_reason(&sandbox->events, EVENT_SAVE_FAILED, err.text);
}

/* One turn: first what has come in, then what follows from it, and last the replies. */
static void take_turn(struct loop *loop)
{
	struct sandbox *sandbox = &loop->sandbox;
	struct job *job = &loop->job;

	session_pump(sandbox);
	if (sandbox->guest && !sandbox->guest->end)
		guest_pump(sandbox->guest);
	network_pump(&sandbox->network);
	dispatch_receive(job);
	bool has_digest =
		inputs_pump(&sandbox->inputs, &sandbox->events, sandbox->writer.rootfs_digest);
	if (record_writer_pump(&sandbox->writer) || has_digest)
		sandbox_write_record(sandbox, NULL);
	sandbox_sample_usage(sandbox, false);

	lifecycle_pump(sandbox);
	handle_signal_to_end(loop);
	handle_lost_tether(loop);
	job_expire_sandbox(job);
	pump_tasks(sandbox);
	if (dispatch_retry(job))
		pump_tasks(sandbox);
	job_pump(job);
	clients_sweep(&sandbox->clients);
	if (!loop->is_leaving)
		sleep_pump(sandbox);
	sleep_if_idle(sandbox);

	replies_send_due(job);
}

/* Until its record can be saved, the next supervisor would think that we were killed. */
static bool waits_for_free_space(const struct sandbox *sandbox)
{
	return record_writer_is_behind(&sandbox->writer) &&
	       free_space_is_exhausted(sandbox->writer.directory.parent);
}

static bool is_needed(const struct loop *loop)
{
	const struct sandbox *sandbox = &loop->sandbox;

	if (sandbox->state == STATE_ERASING)
		return false;
	if (sandbox->guest || loop->job.phase != JOB_NONE)
		return true;
	return !loop->is_leaving &&
	       (sandbox->clients.count || sandbox->state == STATE_SLEEPING ||
		sandbox->record.expires_at_ms || sandbox->inputs.helper.socket >= 0 ||
		waits_for_free_space(sandbox));
}

static void finish(struct loop *loop)
{
	struct sandbox *sandbox = &loop->sandbox;
	struct error err;

	network_cancel_authority(&sandbox->network);
	session_pump_to_end(sandbox);
	if (sandbox->state == STATE_ERASING) {
		helper_close(&loop->job.copies.helper);
		int result = removal_erase(sandbox, loop->job.evidence_draft, &err);
		replies_send_last(&loop->job, result, &err);
	}
	save_cancel(&sandbox->save, "the supervisor has ended");
	audit_log_close(&sandbox->events.log);
	if (record_writer_is_behind(&sandbox->writer) && sandbox->state != STATE_ERASING)
		sandbox_write_record(sandbox, NULL);
	directory_leave(&sandbox->writer.directory);
}

/* If one is missing, its start says so. A sandbox can be removed without them. */
static void keep_programs(void)
{
	static const char *const names[] = { HOST_AGENT, HOST_MONITOR, SESSION_EXECUTABLE,
					     GATEWAY_STACK, GATEWAY_PROXY };
	struct error ignored;

	FOR_EACH (name, names)
		program_keep(*name, &ignored);
}

void loop_serve(struct request request)
{
	struct error err = { 0 };
	/* As a static it could get a huge page, though little of it is ever touched. */
	struct loop *loop = pages_reserve(sizeof(*loop), &err);
	int result = loop ? begin(loop, request, &err) : -1;

	if (result < 0)
		reply_with_pidfd(HELPER_CLIENT_FD, REPLY_ERROR, outcome_of_error(&err).value,
				 err.text);
	if (result == 0)
		reply_with_pidfd(HELPER_CLIENT_FD, REPLY_ELSEWHERE, 0, "");
	if (result <= 0)
		return;
	take_turn(loop);
	/* The monitor is starting, so these add no delay. None of its messages has been read. */
	keep_programs();
	confine(CONFINE_PARENT);
	for (; is_needed(loop); take_turn(loop))
		wait_for_events(loop);
	finish(loop);
}
