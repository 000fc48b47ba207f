#include "sandbox.h"

#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"
#include "reply.h"
#include "room.h"

#define SIGNAL_GRACE_MS 2000

struct loop {
	struct sandbox sandbox;
	int signals;
	bool has_signal, has_tick, was_signalled, owes_stop;
};

static int prepare(struct loop *loop, struct error *err)
{
	struct sandbox *sandbox = &loop->sandbox;
	sigset_t ending;

	sandbox->events.log.fd = -1;
	sandbox->save_retry_ns = CLOCK_NEVER;
	sandbox->tasks.events = &sandbox->events;
	sandbox->job.copier = sandbox->saving.helper = sandbox->inputs.helper = HELPER_NONE;
	sandbox->job.origin.directory = sandbox->saving.copies = -1;
	network_init(&sandbox->network, &sandbox->record, &sandbox->events, sandbox->cgroup);
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	loop->signals = signalfd(-1, &ending, SFD_CLOEXEC);
	sandbox->expiry_timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (loop->signals < 0 || sandbox->expiry_timer < 0 ||
	    fd_set_nonblocking(HELPER_CLIENT_FD) < 0)
		return fail_errno(err, "cannot set up a supervisor");
	return 0;
}

/* Returns 1 if the sandbox is ours to serve. */
static int begin(struct loop *loop, struct request *request, struct error *err)
{
	struct sandbox *sandbox = &loop->sandbox;

	if (prepare(loop, err) < 0)
		return -1;
	struct client *first = clients_add(&sandbox->clients, HELPER_CLIENT_FD);
	if (!first)
		return fail(err, "out of memory");
	if (request->kind == ORDER_RUN || request->kind == ORDER_CREATE ||
	    request->kind == ORDER_FORK || request->kind == ORDER_ARRIVE) {
		first->wait = WAIT_JOB;
		first->done = fd_take(&request->fds[REQUEST_DONE]);
		return job_begin(sandbox, request, err) < 0 ? -1 : 1;
	}
	int result = lifecycle_adopt(sandbox, request->config.name, err);
	if (result > 0)
		orders_obey(sandbox, first, request);
	request_free(request);
	return result;
}

static void wait_for_work(struct loop *loop)
{
	static struct pollset set;
	struct sandbox *sandbox = &loop->sandbox;

	pollset_clear(&set);
	pollset_add(&set, loop->signals, POLLIN, &loop->has_signal);
	pollset_add(&set, sandbox->expiry_timer, POLLIN, &loop->has_tick);
	pollset_add_deadline(&set, sandbox->save_retry_ns);
	clients_watch(sandbox, &set);
	tasks_watch(&sandbox->tasks, &set);
	job_watch(&sandbox->job, &set);
	saving_watch(&sandbox->saving, &set);
	idle_watch(sandbox, &set);
	usage_watch(sandbox, &set);
	inputs_watch(&sandbox->inputs, &set);
	if (sandbox->guest && sandbox->events.has_failed && !sandbox->guest->failure.known)
		pollset_add_deadline(&set, 0);
	if (sandbox->guest)
		guest_watch(sandbox->guest, &set);
	network_watch(&sandbox->network,
		      sandbox->guest ? guest_can_be_called(sandbox->guest) &&
					       !saving_takes_guest(&sandbox->saving)
				     : !sleep_is_held(sandbox),
		      &set);
	pollset_wait(&set);
}

/* The host is going down, most likely. A lasting sandbox is shut down, to be started again. */
static void hear_signal(struct loop *loop)
{
	static const char why[] = "the supervisor was told to end by a signal";
	const struct saving *saving = &loop->sandbox.saving;
	struct signalfd_siginfo signal;

	if (loop->has_signal && read(loop->signals, &signal, sizeof(signal)) > 0)
		loop->was_signalled = loop->owes_stop = true;
	/* A guest that is about to be safe in a checkpoint or on another host is let get there. */
	if (!loop->owes_stop || saving_takes_guest(saving))
		return;
	loop->owes_stop = false;
	if (loop->sandbox.job.request)
		job_end_early(&loop->sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_INTERNAL, why));
	else
		lifecycle_stop(&loop->sandbox, SIGNAL_GRACE_MS, why);
}

static void pump_tasks(struct sandbox *sandbox)
{
	struct link down = { .socket = -1 };

	if (!sandbox->guest) {
		tasks_pump(&sandbox->tasks, &down, (struct wire_strain){ 0 });
		return;
	}
	struct agent *agent = &sandbox->guest->agent;
	/* Before, or a flood of input would keep all else off the link; after, for what ended. */
	agent_speak(agent);
	tasks_pump(&sandbox->tasks, &agent->link, agent->strain);
	agent_speak(agent);
}

static void work(struct loop *loop)
{
	struct sandbox *sandbox = &loop->sandbox;
	uint64_t ticks;

	if (loop->has_tick)
		(void)!read(sandbox->expiry_timer, &ticks, sizeof(ticks));
	if (sandbox->guest && !sandbox->guest->end)
		guest_pump(sandbox->guest);
	network_pump(&sandbox->network);
	clients_hear(sandbox);
	saving_pump(sandbox);
	if (inputs_pump(&sandbox->inputs, &sandbox->events, sandbox->rootfs_digest))
		lifecycle_save(sandbox, NULL);
	usage_sample(sandbox, false);
	hear_signal(loop);
	lifecycle_advance(sandbox);
	pump_tasks(sandbox);
	if (orders_resume(sandbox))
		pump_tasks(sandbox);
	job_pump(sandbox);
	if (!loop->was_signalled)
		sleep_pump(sandbox);
	idle_pump(sandbox);
	clients_answer(sandbox);
}

static bool is_to_be_erased(const struct sandbox *sandbox)
{
	return sandbox->goal == GOAL_REMOVE && !sandbox->guest;
}

/* Until its record can be saved, the next supervisor would think that we were killed. */
static bool waits_for_room(const struct sandbox *sandbox)
{
	return sandbox->save_retry_ns != CLOCK_NEVER && room_is_gone(sandbox->directory.parent);
}

static bool is_needed(const struct loop *loop)
{
	const struct sandbox *sandbox = &loop->sandbox;

	return sandbox->guest || sandbox->job.request ||
	       (!loop->was_signalled && (sandbox->clients.count || waits_for_room(sandbox) ||
					 sandbox->inputs.helper.socket >= 0 ||
					 sandbox->record.expires_at_ms || sleep_is_on(sandbox)));
}

void sandbox_serve(struct request *request)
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
	struct sandbox *sandbox = &loop->sandbox;
	for (work(loop); !is_to_be_erased(sandbox) && is_needed(loop); work(loop))
		wait_for_work(loop);
	if (is_to_be_erased(sandbox)) {
		helper_close(&sandbox->job.copier);
		pump_tasks(sandbox);
		clients_dismiss(sandbox, lifecycle_erase(sandbox, &err), &err);
	}
	saving_cancel(sandbox, "the supervisor has ended");
	audit_log_close(&sandbox->events.log);
	if (sandbox->save_retry_ns != CLOCK_NEVER && !is_to_be_erased(sandbox))
		lifecycle_save(sandbox, NULL);
	directory_leave(&sandbox->directory);
}
