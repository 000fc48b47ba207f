/* The life of a sandbox: one event loop, which ends with one outcome. */
#include "sandbox.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "clock.h"
#include "console.h"
#include "disks.h"
#include "host.h"
#include "message.h"
#include "plan.h"
#include "report.h"
#include "task.h"
#include "vsock.h"

#define DEFAULT_BOOT_TIMEOUT_MS 120000
#define DRAIN_MS 2000 /* for a monitor to pass on what its guest sent before it stopped */
#define MAX_FAULT_WARNINGS 8

struct outcome {
	bool known, show_console;
	enum report_kind kind;
	uint64_t value;
	struct error why;
};

struct sandbox {
	const struct request *request;
	bool has_command;
	struct outcome outcome;
	uint64_t deadline_ns, boot_deadline_ns, drain_deadline_ns;
	int own_signals;
	bool has_order, has_own_signal;
	unsigned faults;
	bool finished, stopped;
	struct monitor_event stop;

	struct monitor_config config;
	struct task task;
	struct console console;
	struct monitor monitor;
	struct vsock vsock;
};

/* The first outcome stands. */
static void conclude(struct sandbox *sandbox, enum report_kind kind, int value, const char *why)
{
	struct outcome *outcome = &sandbox->outcome;

	if (outcome->known)
		return;
	*outcome = (struct outcome){ .known = true, .kind = kind, .value = (uint64_t)value };
	error_set(&outcome->why, 0, "%s", why);
}

static int watch_own_signals(struct error *err)
{
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	int fd = signalfd(-1, &ending, SFD_CLOEXEC);
	return fd < 0 ? fail_errno(err, "cannot watch for signals") : fd;
}

static int check_request(struct sandbox *sandbox, const int stdio[3], struct error *err)
{
	const struct request *request = sandbox->request;
	const struct vmm_command *command = &request->command;

	if (sandbox->has_command && task_open(&sandbox->task, command, stdio, err) < 0)
		return -1;
	if (!sandbox->has_command && (command->environment || command->directory || command->user))
		return fail(err, "-e, -w and -u are for a command; name one after --");
	if (plan_machine(request, &sandbox->config, err) < 0)
		return -1;
	return vsock_open(&sandbox->vsock, request->config.vsock, &sandbox->monitor, err);
}

static int start_machine(struct sandbox *sandbox, const int stdio[3], struct error *err)
{
	int *fds = sandbox->config.fds;
	bool attached = !sandbox->has_command;

	fds[MONITOR_FD_KVM] = host_open_kvm(err);
	if (fds[MONITOR_FD_KVM] < 0)
		return -1;
	fds[MONITOR_FD_CONSOLE] = console_open(&sandbox->console, attached ? stdio[0] : -1,
					       attached ? stdio[1] : -1, err);
	if (fds[MONITOR_FD_CONSOLE] < 0)
		return -1;
	report_timing("inputs checked");
	if (monitor_start(&sandbox->monitor, &sandbox->config, err) < 0)
		return -1;
	sandbox->own_signals = watch_own_signals(err);
	return sandbox->own_signals < 0 ? -1 : 0;
}

static void guest_begins(const struct monitor_event *ready)
{
	static const char *const milestones[MONITOR_MILESTONE_COUNT] = {
		[MONITOR_JAILED] = "monitor jailed",
		[MONITOR_VM_MADE] = "VM created",
		[MONITOR_LOADED] = "kernel loaded",
	};
	char missing[160];

	for (int i = 0; i < MONITOR_MILESTONE_COUNT; i++)
		report(REPORT_TIMING, ready->ready.milestones_ns[i], "%s", milestones[i]);
	report_timing("jail sealed");
	jail_describe(JAIL_ALL_LAYERS & ~ready->ready.layers, missing, sizeof(missing));
	if (missing[0])
		report(REPORT_WARNING, 0, "this host does not give the jail its %s; see vmm doctor",
		       missing);
	if (ready->text[0])
		report(REPORT_WARNING, 0, "using slower I/O, without io_uring (%s)", ready->text);
	report(REPORT_STARTED, 0, "%s", "");
}

static void answer_dial(struct sandbox *sandbox, const struct monitor_event *event)
{
	struct monitor_order answer = { .kind = MONITOR_ANSWER, .ticket = event->dial.ticket };

	if (event->dial.host_port != WIRE_PORT)
		vsock_dial(&sandbox->vsock, event->dial.ticket, event->dial.host_port);
	else
		monitor_order(&sandbox->monitor, answer,
			      sandbox->has_command
				      ? task_answer(&sandbox->task, event->dial.guest_port)
				      : -1);
}

static void handle_event(struct sandbox *sandbox, const struct monitor_event *event)
{
	switch ((enum monitor_event_kind)event->kind) {
	case MONITOR_READY:
		guest_begins(event);
		break;
	case MONITOR_FAILED:
		conclude(sandbox, REPORT_ERROR, VMM_ERROR_HOST, event->text);
		break;
	case MONITOR_STOPPED:
		sandbox->stopped = true;
		sandbox->stop = *event;
		sandbox->drain_deadline_ns =
			MIN(sandbox->drain_deadline_ns, clock_after_ms(DRAIN_MS));
		break;
	case MONITOR_FAULT:
		if (sandbox->faults < MAX_FAULT_WARNINGS) {
			sandbox->faults++;
			report(REPORT_WARNING, 0,
			       "the guest misused a device, which needs a reset: %s", event->text);
		}
		break;
	case MONITOR_DIAL:
		answer_dial(sandbox, event);
		break;
	}
}

static void hear_monitor(struct sandbox *sandbox)
{
	struct monitor_event event;
	struct error err;
	int result = monitor_receive(&sandbox->monitor, &event, &err);

	if (result > 0)
		handle_event(sandbox, &event);
	if (result < 0)
		conclude(sandbox, REPORT_ERROR, VMM_ERROR_GUEST, err.text);
	if (!sandbox->monitor.gone && clock_now_ns() < sandbox->drain_deadline_ns)
		return;
	sandbox->drain_deadline_ns = CLOCK_NEVER;
	monitor_end(&sandbox->monitor, &err);
	if (!sandbox->stopped)
		conclude(sandbox, REPORT_ERROR, VMM_ERROR_INTERNAL, err.text);
}

static bool ends_a_process(int number)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
					SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH };

	FOR_EACH (other, harmless)
		if (number == *other)
			return false;
	return true;
}

static void hear_client(struct sandbox *sandbox)
{
	struct task *task = &sandbox->task;
	struct order order;

	if (message_receive(SUPERVISOR_CLIENT_FD, &order, sizeof(order), NULL, 0) !=
		    sizeof(order) ||
	    order.kind == ORDER_KILL)
		conclude(sandbox, REPORT_EXIT, STATUS_SIGNAL_BASE + SIGKILL, "");
	else if (order.kind == ORDER_RESIZE && task->terminal && order.rows && order.columns)
		task->terminal = wire_terminal(order.rows, order.columns);
	else if (order.kind == ORDER_SIGNAL && order.signal > 0 && order.signal < NSIG &&
		 (sandbox->stopped || !task_signal(task, (uint8_t)order.signal)) &&
		 ends_a_process(order.signal))
		conclude(sandbox, REPORT_EXIT, STATUS_SIGNAL_BASE + order.signal, "");
}

static void advance_task(struct sandbox *sandbox)
{
	struct task *task = &sandbox->task;
	struct error err;

	if (task_pump(task, &err) < 0)
		conclude(sandbox, REPORT_ERROR, VMM_ERROR_GUEST, err.text);
	if (task->reached && sandbox->boot_deadline_ns != CLOCK_NEVER) {
		sandbox->boot_deadline_ns = CLOCK_NEVER;
		report_timing("guest booted");
	}
	if (!task_is_finished(task))
		return;
	if (!sandbox->finished)
		report_timing("command finished");
	sandbox->finished = true;
	/* Unless the guest may still hold something that is wanted, it is simply switched off. */
	if (disks_are_kept(&sandbox->config) || sandbox->request->config.vsock)
		task_shut_guest_down(task);
	else
		conclude(sandbox, REPORT_EXIT, task->status, task->reason);
}

static void blame_guest(struct sandbox *sandbox, const char *why, bool show_console)
{
	if (sandbox->outcome.known)
		return;
	conclude(sandbox, REPORT_ERROR, VMM_ERROR_GUEST, why);
	/* With no command, the caller has seen the console already. */
	sandbox->outcome.show_console = show_console && sandbox->has_command;
}

static void explain_stop(struct sandbox *sandbox)
{
	const struct console *console = &sandbox->console;
	uint32_t stop = sandbox->stop.stop;
	bool orderly = stop == MONITOR_POWER_OFF || stop == MONITOR_REBOOT;
	char detail[512];
	struct error why;

	if (orderly && (sandbox->finished || !sandbox->has_command)) {
		conclude(sandbox, REPORT_EXIT, sandbox->task.status, sandbox->task.reason);
		return;
	}
	if (stop == MONITOR_PANIC && !sandbox->task.reached &&
	    console_find(console, WIRE_BOOT_FAILURE, detail, sizeof(detail))) {
		error_set(&why, 0, "the guest could not boot: %s", detail);
		blame_guest(sandbox, why.text, false);
		return;
	}
	if (orderly)
		error_set(&why, 0, "the guest %s before the command finished",
			  stop == MONITOR_REBOOT ? "rebooted" : "powered off");
	else if (stop == MONITOR_TRIPLE_FAULT)
		error_set(&why, 0, "the guest crashed with a triple fault");
	else if (stop != MONITOR_PANIC)
		error_set(&why, 0, "KVM could not run the guest: %s", sandbox->stop.text);
	else if (console_find(console, "Kernel panic - not syncing: ", detail, sizeof(detail)))
		error_set(&why, 0, "the guest's kernel panicked: %s", detail);
	else
		error_set(&why, 0, "the guest's kernel panicked");
	blame_guest(sandbox, why.text, !orderly);
}

static void wait_for_work(struct sandbox *sandbox)
{
	static struct pollset set;

	pollset_clear(&set);
	pollset_add(&set, SUPERVISOR_CLIENT_FD, POLLIN, &sandbox->has_order);
	pollset_add(&set, sandbox->own_signals, POLLIN, &sandbox->has_own_signal);
	monitor_watch(&sandbox->monitor, &set);
	console_watch(&sandbox->console, &set);
	vsock_watch(&sandbox->vsock, &set);
	if (sandbox->has_command)
		task_watch(&sandbox->task, &set);
	pollset_add_deadline(&set, sandbox->deadline_ns);
	pollset_add_deadline(&set, sandbox->boot_deadline_ns);
	pollset_add_deadline(&set, sandbox->drain_deadline_ns);
	pollset_wait(&set);
}

static void work(struct sandbox *sandbox)
{
	if (sandbox->has_order)
		hear_client(sandbox);
	if (sandbox->has_own_signal)
		conclude(sandbox, REPORT_ERROR, VMM_ERROR_INTERNAL,
			 "the supervisor was told to end by a signal");
	console_pump(&sandbox->console);
	if (sandbox->has_command)
		advance_task(sandbox);
	else if (console_lost_its_reader(&sandbox->console))
		conclude(sandbox, REPORT_EXIT, STATUS_SIGNAL_BASE + SIGPIPE, "");
	hear_monitor(sandbox);
	vsock_pump(&sandbox->vsock);

	if (sandbox->stopped && sandbox->monitor.gone && console_is_drained(&sandbox->console) &&
	    (!sandbox->has_command || task_is_drained(&sandbox->task)))
		explain_stop(sandbox);
	uint64_t now_ns = clock_now_ns();
	if (now_ns >= sandbox->deadline_ns)
		conclude(sandbox, REPORT_TIMEOUT, STATUS_TIMEOUT, "the time limit has passed");
	if (now_ns >= sandbox->boot_deadline_ns)
		blame_guest(sandbox,
			    "the guest did not boot in time; see --boot-timeout, "
			    "and --append loglevel=7 for more of its console",
			    true);
}

static void finish(struct sandbox *sandbox)
{
	static struct report console = { .kind = REPORT_CONSOLE };
	const struct outcome *outcome = &sandbox->outcome;
	struct error ignored;

	monitor_end(&sandbox->monitor, &ignored);
	disks_unlock(&sandbox->config);
	vsock_close(&sandbox->vsock);
	report_timing("sandbox removed");
	if (outcome->show_console) {
		console_last_lines(&sandbox->console, console.text, sizeof(console.text));
		report_send(&console);
	}
	report(outcome->kind, outcome->value, "%s", outcome->why.text);
}

void sandbox_run(const struct request *request, const int stdio[3])
{
	static struct sandbox sandbox;
	uint64_t timeout_ms = request->command.timeout_ms,
		 boot_ms = request->config.boot_timeout_ms;
	struct error err;

	report_timing("supervisor started");
	sandbox.request = request;
	sandbox.has_command = request->command.arguments;
	sandbox.monitor.process.pidfd = sandbox.vsock.listener = -1;
	sandbox.deadline_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER;
	sandbox.boot_deadline_ns = sandbox.drain_deadline_ns = CLOCK_NEVER;
	if (sandbox.has_command)
		sandbox.boot_deadline_ns =
			clock_after_ms(boot_ms ? boot_ms : DEFAULT_BOOT_TIMEOUT_MS);

	if (check_request(&sandbox, stdio, &err) < 0)
		conclude(&sandbox, REPORT_ERROR, VMM_ERROR_INVALID, err.text);
	else if (start_machine(&sandbox, stdio, &err) < 0)
		conclude(&sandbox, REPORT_ERROR, VMM_ERROR_HOST, err.text);
	while (!sandbox.outcome.known) {
		wait_for_work(&sandbox);
		work(&sandbox);
	}
	finish(&sandbox);
}
