/* vmm run, exec, ssh-proxy and attach: the commands that follow a task to its end. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"
#include "pumps.h"
#include "signals.h"
#include "terminal.h"
#include "text.h"

#define LAST_OUTPUT_MS 1000 /* Output that has left the guest gets this long after a timeout. */

static void take_terminal_size(struct invocation *invocation)
{
	if (!invocation->terminal)
		return;
	struct winsize size = terminal_size();
	invocation->command.rows = size.ws_row;
	invocation->command.columns = size.ws_col;
}

static enum pumps_input attach_input(const struct invocation *invocation)
{
	if (!invocation->interactive)
		return invocation->terminal ? PUMPS_INPUT_SILENT : PUMPS_INPUT_ENDED;
	return invocation->terminal && terminal_make_raw() ? PUMPS_INPUT_KEYBOARD
							   : PUMPS_INPUT_DATA;
}

static void print_timings(const struct vmm_result *result, uint64_t start_ns)
{
	uint64_t last_ns = start_ns;

	for (const struct vmm_timing *step = result->timings;
	     step < result->timings + result->timing_count; step++) {
		say("%-20s %9.2f ms", step->name,
		    (double)(step->monotonic_ns - last_ns) / NS_PER_MS);
		last_ns = step->monotonic_ns;
	}
	say("%-20s %9.2f ms", "total", (double)(last_ns - start_ns) / NS_PER_MS);
}

static void print_reason(const struct vmm_result *result)
{
	if (result->reason[0])
		say("%s", result->reason);
	for (const char *line = result->console; *line; line += strcspn(line, "\n") + 1)
		say("console: %.*s", (int)strcspn(line, "\n"), line);
}

static int follow_task(const struct invocation *invocation, struct vmm_task *task,
		       pumps_escape_fn *escape, uint64_t start_ns)
{
	uint64_t timeout_ms = invocation->command.timeout_ms;
	uint64_t limit_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER;
	struct vmm_result result = { .size = sizeof(result) };
	struct error err;

	if (pumps_start(task, attach_input(invocation), escape, &err) < 0) {
		terminal_restore();
		return say("%s", err.text);
	}
	vmm_task_wait(task, &result, NULL);
	signals_stop_forwarding();
	if (pumps_finish(MAX(limit_ns, clock_after_ms(LAST_OUTPUT_MS)), &err) < 0) {
		result.timed_out = errno == ETIMEDOUT;
		result.status = result.timed_out ? STATUS_TIMEOUT : STATUS_FAILED;
		result.reason = err.text;
	}
	terminal_restore();
	/* A full standard error must not block us past the time limit either. */
	if (result.timed_out &&
	    poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) < 1)
		return result.status;
	print_reason(&result);
	if (invocation->timings)
		print_timings(&result, start_ns);
	return result.status;
}

int command_run(struct invocation *invocation)
{
	uint64_t start_ns = clock_now_ns();
	struct vmm_task *task;
	struct vmm_error error;

	take_terminal_size(invocation);
	invocation->config.progress = say_progress;
	if (say_result(vmm_run(&invocation->config, &invocation->command, &task, &error), &error))
		return STATUS_FAILED;
	/* The console is a terminal too. */
	if (vmm_task_has_console(task))
		invocation->interactive = invocation->terminal = true;
	signals_forward_to(task);
	return follow_task(invocation, task, vmm_task_kill, start_ns);
}

static int exec_in_background(struct vmm_sandbox *sandbox, struct invocation *invocation)
{
	struct vmm_error error;
	uint64_t id;

	invocation->command.keep_input = invocation->interactive;
	int result = vmm_exec_background(sandbox, &invocation->command, &id, &error);
	if (result == 0)
		printf("%lu\n", id);
	return say_result(result, &error);
}

int command_exec(struct invocation *invocation)
{
	struct vmm_task *task;
	struct vmm_error error;

	if (!invocation->command.arguments)
		return say(
			"there is no command to run; name one after --, as in: vmm exec %s -- ls",
			invocation->operands[0]);
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	if (!sandbox)
		return STATUS_FAILED;
	take_terminal_size(invocation);
	if (invocation->detach)
		return exec_in_background(sandbox, invocation);
	if (vmm_exec(sandbox, &invocation->command, &task, &error) < 0)
		return say("%s", error.message);
	signals_forward_to(task);
	return follow_task(invocation, task, vmm_task_kill, 0);
}

int command_ssh_proxy(struct invocation *invocation)
{
	struct vmm_task *task;
	struct vmm_error error;

	if (!cli_check_ssh_config())
		return STATUS_FAILED;
	text_cut_suffix(invocation->operands[0], ".vmm");
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	if (!sandbox || say_result(vmm_ssh_connect(sandbox, &task, &error), &error))
		return STATUS_FAILED;
	invocation->interactive = true;
	return follow_task(invocation, task, vmm_task_kill, 0);
}

struct lookup {
	uint64_t id;
	bool has_terminal;
};

static void look_for_terminal(void *context, const struct vmm_task_info *task)
{
	struct lookup *lookup = context;

	lookup->has_terminal |= task->id == lookup->id && task->terminal;
}

static void detach(struct vmm_task *task)
{
	(void)task;
	terminal_restore();
	_exit(EXIT_SUCCESS);
}

int command_attach(struct invocation *invocation)
{
	struct lookup lookup = { 0 };
	struct vmm_task *task;
	struct vmm_error error;

	if (!cli_parse_task_id(invocation->operands[1], &lookup.id))
		return STATUS_FAILED;
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	if (!sandbox)
		return STATUS_FAILED;
	if (vmm_list_tasks(sandbox, look_for_terminal, &lookup, &error) < 0 ||
	    vmm_attach(sandbox, lookup.id, &task, &error) < 0)
		return say("%s", error.message);
	invocation->terminal = lookup.has_terminal;
	signals_only_resize(task);
	return follow_task(invocation, task, detach, 0);
}
