/* The agent's event loop: its connection, its tasks and its children. */
#include "serve.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup.h"
#include "clock.h"
#include "cloning.h"
#include "drain.h"
#include "fd.h"
#include "forwarder.h"
#include "gateway.h"
#include "init.h"
#include "programs.h"
#include "restored.h"
#include "setup.h"
#include "task.h"
#include "wall_clock.h"

#define REDIAL_MS 50
#define OWN_GRACE_MS 2000 /* The grace when the guest itself asks to shut down. */

struct agent {
	struct link link;
	uint64_t next_dial_ns;
	unsigned dials;
	bool owes_pong, owes_unrouted, owes_restored, owes_sync, owes_time_query;
	pid_t syncer;
	struct wire_limit_counters counters, sent_counters;

	/* These are used only with an init. */
	pid_t boot_watcher;
	int boot_complaint;
	bool has_booted, sent_booted;

	int signals;
	bool has_signal, childless;
	int how;		 /* The command for reboot(), or 0 until the shutdown has begun. */
	uint64_t grace_until_ns; /* Until then, processes may end by themselves. */

	size_t task_count, turn;
	struct task *tasks[WIRE_MAX_TASKS];
};

static int dial(unsigned attempt)
{
	/* The last connection's port may linger, so each attempt takes another. */
	AUTO_CLOSE int fd = network_dial_host(WIRE_PRIVILEGED_PORTS - 1 - attempt % 256, WIRE_PORT);

	return fd < 0 || fd_set_nonblocking(fd) < 0 ? -1 : fd_take(&fd);
}

static void stay_connected(struct agent *agent)
{
	if (agent->link.socket >= 0 || clock_now_ns() < agent->next_dial_ns)
		return;
	link_attach(&agent->link, dial(agent->dials++));
	agent->next_dial_ns = clock_after_ms(REDIAL_MS);
	link_send_header(&agent->link,
			 (struct wire_header){ .type = WIRE_HELLO,
					       .value = WIRE_VERSION,
					       .offset = WIRE_FOLLOWS_TIME | WIRE_PREPARES_CLONES |
							 WIRE_KEEPS_HOLES });
	agent->sent_counters = (struct wire_limit_counters){ 0 };
	agent->owes_pong = agent->owes_restored = agent->owes_sync = agent->sent_booted = false;
	agent->owes_time_query = false;
	agent->syncer = 0;
	cloning_drop_replies();
	for (size_t i = 0; i < agent->task_count; i++)
		task_resume(agent->tasks[i]);
}

/* Reaps the tasks' processes, and the orphans that the agent inherits. */
static void reap(struct agent *agent)
{
	bool orphans = false;
	pid_t pid;

	for (int status; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		size_t i = 0;

		agent->has_booted |= pid == agent->boot_watcher;
		agent->owes_sync |= pid == agent->syncer;
		while (i < agent->task_count &&
		       (agent->tasks[i]->child.pid != pid || agent->tasks[i]->exited))
			i++;
		agent->owes_unrouted |= i < agent->task_count && gateway_was_missed();
		if (i < agent->task_count)
			task_child_ended(agent->tasks[i], status);
		else
			orphans = true;
	}
	agent->childless = pid < 0 && !init_is_running();
	agent->counters = cgroup_read_counters();
	if (orphans)
		cgroup_sweep();
}

static void begin_shutdown(struct agent *agent, int how, uint32_t grace_ms)
{
	if (!agent->how && grace_ms && init_is_running())
		init_ask_to_power_off();
	else if (!agent->how && grace_ms)
		kill(-1, SIGTERM);
	agent->how = how;
	agent->grace_until_ns = MIN(agent->grace_until_ns, clock_after_ms(grace_ms));
	reap(agent);
}

static void handle_signal(struct agent *agent)
{
	struct signalfd_siginfo signal;

	if (read(agent->signals, &signal, sizeof(signal)) < 0)
		return;
	if (signal.ssi_signo == SIGCHLD)
		reap(agent);
	else if (!agent->how && !init_is_running())
		begin_shutdown(agent, signal.ssi_signo == SIGTERM ? RB_AUTOBOOT : RB_POWER_OFF,
			       OWN_GRACE_MS);
}

static bool is_listed(const struct wire_frame *list, uint32_t id)
{
	for (size_t at = 0; at + sizeof(id) <= list->header.size; at += sizeof(id))
		if (memcmp(list->payload + at, &id, sizeof(id)) == 0)
			return true;
	return false;
}

static void keep_only(struct agent *agent, const struct wire_frame *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < agent->task_count; i++) {
		struct task *task = agent->tasks[i];

		if (is_listed(list, task->id)) {
			agent->tasks[kept++] = task;
		} else {
			task_close(task);
			free(task);
		}
	}
	agent->task_count = kept;
}

/* A wide window saves VM exits, but a small guest lacks the memory for many. */
static size_t choose_window(const struct agent *agent, const struct wire_frame *start)
{
	for (size_t i = 0; i < agent->task_count; i++)
		if (agent->tasks[i]->streams.window_bytes > WIRE_WINDOW)
			return WIRE_WINDOW;
	return spawn_has_field(start, WIRE_SOURCE) ? WIRE_WIDE_WINDOW : WIRE_WINDOW;
}

static int pass_to_task(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	for (size_t i = 0; i < agent->task_count; i++)
		if (agent->tasks[i]->id == frame->header.task)
			return task_accept(agent->tasks[i], frame, err);
	if (frame->header.type == WIRE_KILL) {
		cgroup_kill(frame->header.task);
		return 0;
	}
	if (frame->header.type != WIRE_START || agent->task_count == WIRE_MAX_TASKS)
		return fail(err, "there is no task %u", frame->header.task);
	struct task *task = malloc(sizeof(*task));
	if (!task)
		return fail_errno(err, "cannot start a task");
	task_start(task, frame, choose_window(agent, frame));
	agent->tasks[agent->task_count++] = task;
	return 0;
}

/* A child does the sync, since it may take longer than the agent is allowed to be silent. */
static void begin_sync(struct agent *agent)
{
	agent->syncer = fork();
	if (agent->syncer <= 0)
		sync();
	if (agent->syncer == 0)
		_exit(EXIT_SUCCESS);
	agent->owes_sync = agent->syncer < 0;
}

static int handle_frame(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	agent->owes_restored |= header->type == WIRE_RESTORED;
	if (header->type == WIRE_RESTORED)
		return restored_catch_up(frame, err);
	if (cloning_accept(frame))
		return 0;
	if (header->type == WIRE_SYNC)
		begin_sync(agent);
	else if (header->type == WIRE_SHUTDOWN)
		begin_shutdown(agent, RB_POWER_OFF, header->value);
	else if (header->type == WIRE_KEEP)
		keep_only(agent, frame);
	else if (header->type == WIRE_PING)
		agent->owes_pong = true;
	else if (header->type == WIRE_CHECK_TIME)
		agent->owes_time_query = true;
	else if (header->type == WIRE_TIME)
		wall_clock_follow(frame);
	else if (header->type == WIRE_PIDS)
		cgroup_limit_processes(header->value, err);
	else if (header->type != WIRE_NETWORK)
		return pass_to_task(agent, frame, err);
	else if (gateway_join(frame->payload, header->size, err) < 0)
		fprintf(stderr, "the network cannot be used: %s\n", err->text);
	return 0;
}

static bool send_booted(struct agent *agent)
{
	struct error complaint;
	ssize_t size = fd_read_at(agent->boot_complaint, complaint.text, sizeof(complaint.text), 0);
	const struct iovec payload = { complaint.text, (size_t)MAX(size, 0) };

	return link_send(&agent->link, (struct wire_header){ .type = WIRE_BOOTED }, &payload, 1);
}

static bool send_done(struct link *link, enum wire_type what)
{
	return link_send_header(link, (struct wire_header){ .type = WIRE_DONE, .value = what });
}

static void flush_link(struct agent *agent)
{
	struct link *link = &agent->link;
	const struct iovec counters = { &agent->counters, sizeof(agent->counters) };

	if (agent->owes_pong && link_send_header(link, (struct wire_header){ .type = WIRE_PONG })) {
		agent->owes_pong = false;
		agent->counters = cgroup_read_counters();
	}
	if (agent->owes_restored && send_done(link, WIRE_RESTORED))
		agent->owes_restored = false;
	if (agent->owes_sync && send_done(link, WIRE_SYNC))
		agent->owes_sync = false;
	if (agent->owes_time_query &&
	    link_send_header(link, (struct wire_header){ .type = WIRE_QUERY_TIME,
							 .offset = clock_now_ns() }))
		agent->owes_time_query = false;
	if (agent->has_booted && !agent->sent_booted)
		agent->sent_booted = send_booted(agent);
	/* These go ahead of a task's exit, which they may explain. */
	if (agent->owes_unrouted &&
	    link_send_header(link, (struct wire_header){ .type = WIRE_UNROUTED }))
		agent->owes_unrouted = false;
	if (memcmp(&agent->counters, &agent->sent_counters, counters.iov_len) != 0 &&
	    link_send(link, (struct wire_header){ .type = WIRE_LIMIT_COUNTERS }, &counters, 1))
		agent->sent_counters = agent->counters;
	programs_pump(link);
	cloning_pump(link);
	/* Each task in turn is the first to get the link. */
	agent->turn++;
	for (size_t i = 0; i < agent->task_count; i++)
		task_pump(agent->tasks[(agent->turn + i) % agent->task_count], link);
}

static void wait_for_work(struct agent *agent)
{
	static struct pollset set;

	pollset_clear(&set);
	link_watch(&agent->link, &set);
	if (agent->link.socket < 0)
		pollset_add_deadline(&set, agent->next_dial_ns);
	pollset_add_deadline(&set, agent->grace_until_ns);
	pollset_add(&set, agent->signals, POLLIN, &agent->has_signal);
	for (size_t i = 0; i < agent->task_count; i++)
		task_watch(agent->tasks[i], &set);
	drain_watch(&set);
	forwarder_watch(&set);
	programs_watch(&set);
	pollset_wait(&set);
}

static int work(struct agent *agent, struct error *err)
{
	struct wire_frame frame;
	int result;

	link_pump(&agent->link);
	while ((result = link_receive(&agent->link, &frame, err)) > 0)
		if (handle_frame(agent, &frame, err) < 0)
			return -1;
	if (agent->has_signal)
		handle_signal(agent);
	drain_pump();
	forwarder_pump();
	stay_connected(agent);
	flush_link(agent);
	return result;
}

static int watch_signals(struct error *err)
{
	sigset_t heard;

	sigemptyset(&heard);
	sigaddset(&heard, SIGCHLD);
	/*
	 * BusyBox's reboot, halt and poweroff send these signals to PID 1, and an init sends
	 * SIGTERM to all.
	 */
	if (parameter(WIRE_SETUP_PERSISTENT) || init_is_running()) {
		sigaddset(&heard, SIGTERM);
		sigaddset(&heard, SIGUSR1);
		sigaddset(&heard, SIGUSR2);
	}
	sigprocmask(SIG_BLOCK, &heard, NULL);
	signal(SIGPIPE, SIG_IGN);
	int fd = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC);
	if (fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return fail_errno(err, "cannot watch for children");
	return fd;
}

static bool find_owner(void *context, pid_t pid, uint32_t *task)
{
	const struct agent *agent = context;

	for (size_t i = 0; i < agent->task_count; i++) {
		if (agent->tasks[i]->child.pid == pid) {
			*task = agent->tasks[i]->id;
			return true;
		}
	}
	return false;
}

int serve(int *how, struct error *err)
{
	static struct agent agent = { .grace_until_ns = CLOCK_NEVER };
	const char *pids = parameter(WIRE_SETUP_PIDS);

	limits_raise_resources();
	programs_start(find_owner, &agent);
	agent.signals = watch_signals(err);
	if (agent.signals < 0 || link_open(&agent.link, err) < 0 ||
	    cgroup_limit_processes(pids ? strtoull(pids, NULL, 10) : 0, err) < 0)
		return -1;
	if (init_is_running() && (agent.boot_watcher = init_await(&agent.boot_complaint)) < 0)
		return fail_errno(err, "cannot wait for the init");
	for (; work(&agent, err) == 0; wait_for_work(&agent)) {
		*how = agent.how;
		if (agent.how && (agent.childless || clock_now_ns() >= agent.grace_until_ns))
			return 0;
	}
	return -1;
}
