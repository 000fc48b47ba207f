/* vmm run: one task in a fresh sandbox. */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"
#include "options.h"
#include "pumps.h"
#include "signals.h"
#include "terminal.h"

#define LAST_OUTPUT_MS 1000 /* after the time limit, for output that has left the guest */

struct run {
	struct vmm_config config;
	struct vmm_command command;
	const char *jail;
	bool interactive, terminal, timings, help;
};

#define AT(member) offsetof(struct run, member)

static const char usage[] =
	"usage: vmm [run] --rootfs FILE [OPTIONS] [-- CMD [ARG...]]\n"
	"       vmm doctor [--json]\n"
	"       vmm --version\n"
	"\n"
	"Runs CMD as root in a jailed microVM, which is gone when CMD exits. With no CMD, boots\n"
	"the root's own init with the console attached; Ctrl-] three times ends it.\n"
	"\n"
	"The exit status is CMD's, or 128+N after signal N, or 124 at the time limit, or 125 if\n"
	"vmm or the guest failed, or 126 if CMD cannot run, or 127 if it is not found.\n";

/* clang-format off */
static const struct option_spec options[] = {
	{ "rootfs", 0, OPTION_STRING, AT(config.rootfs), "FILE",
	  "a raw disk image to boot; it is never written" },
	{ "kernel", 0, OPTION_STRING, AT(config.kernel), "FILE",
	  "a vmlinux or bzImage (default: the installed one)" },
	{ "initrd", 0, OPTION_STRING, AT(config.initrd), "FILE",
	  "an initramfs: the kernel's modules, or the root itself" },
	{ "append", 0, OPTION_STRING, AT(config.append), "TEXT",
	  "more for the kernel's command line" },
	{ "cpus", 0, OPTION_COUNT, AT(config.cpus), "N",
	  "from 1, the default, to 32" },
	{ "memory", 'm', OPTION_SIZE, AT(config.memory_bytes), "SIZE",
	  "from 64M up (default: 512M)" },
	{ "disk", 0, OPTION_LIST, AT(config.disks), "FILE[:ro]",
	  "another disk, written in place; may be repeated" },
	{ "tap", 0, OPTION_STRING, AT(config.tap), "NAME",
	  "connect the guest's eth0 to this TAP interface" },
	{ "ip", 0, OPTION_STRING, AT(config.ip), "ADDRESS/LENGTH",
	  "the guest's IPv4 address" },
	{ "gateway", 0, OPTION_STRING, AT(config.gateway), "ADDRESS",
	  "its default route" },
	{ "vsock", 0, OPTION_STRING, AT(config.vsock), "SOCKET",
	  "make a Unix socket for vsock connections" },
	{ "interactive", 'i', OPTION_FLAG, AT(interactive), NULL,
	  "pass standard input to CMD" },
	{ "tty", 't', OPTION_FLAG, AT(terminal), NULL,
	  "give CMD a terminal" },
	{ "env", 'e', OPTION_LIST, AT(command.environment), "NAME[=VALUE]",
	  "set a variable, or pass one on; may be repeated" },
	{ "workdir", 'w', OPTION_STRING, AT(command.directory), "DIR",
	  "where CMD starts (default: /)" },
	{ "user", 'u', OPTION_STRING, AT(command.user), "USER[:GROUP]",
	  "whom CMD runs as (default: root)" },
	{ "timeout", 0, OPTION_DURATION, AT(command.timeout_ms), "TIME",
	  "end the whole run after this long, such as 30s or 5m" },
	{ "boot-timeout", 0, OPTION_DURATION, AT(config.boot_timeout_ms), "TIME",
	  "fail if CMD cannot start by then (default: 2m)" },
	{ "jail", 0, OPTION_STRING, AT(jail), "best|strict",
	  "if the host lacks a layer: warn (default), or fail" },
	{ "timings", 0, OPTION_FLAG, AT(timings), NULL,
	  "say where the time went" },
	{ "help", 'h', OPTION_FLAG, AT(help), NULL,
	  "show this" },
	{ 0 },
};
/* clang-format on */

static void warn(void *context, const char *message)
{
	(void)context;
	say("warning: %s", message);
}

/* A bare NAME takes our own value, and is left out if we have none. */
static void inherit_variables(const char **list)
{
	const char **kept = list;

	for (; *list; list++) {
		const char *value = strchr(*list, '=') ? NULL : getenv(*list);

		if (value)
			*kept++ = value - strlen(*list) - 1; /* the start of its NAME=VALUE */
		else if (strchr(*list, '='))
			*kept++ = *list;
	}
	*kept = NULL;
}

static int parse(struct run *run, char **words, struct error *err)
{
	words = options_parse(options, words, run, err);
	if (!words)
		return -1;
	if (run->jail && strcmp(run->jail, "strict") == 0)
		run->config.jail = VMM_JAIL_STRICT;
	else if (run->jail && strcmp(run->jail, "best") != 0)
		return fail(err, "--jail is best or strict, not '%s'; it cannot be turned off",
			    run->jail);
	if (run->command.environment)
		inherit_variables((const char **)run->command.environment);
	if (run->terminal) {
		struct winsize size = terminal_size();

		run->command.rows = size.ws_row;
		run->command.columns = size.ws_col;
	}
	run->command.arguments = *words ? (const char *const *)words : NULL;
	return 0;
}

static enum pumps_input attach_input(const struct run *run)
{
	bool is_console = !run->command.arguments;

	if (!run->interactive && !is_console)
		return run->terminal ? PUMPS_INPUT_SILENT : PUMPS_INPUT_ENDED;
	return (run->terminal || is_console) && terminal_make_raw() ? PUMPS_INPUT_KEYBOARD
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

static int see_through(const struct run *run, struct vmm_task *task, uint64_t start_ns)
{
	uint64_t limit_ns =
		run->command.timeout_ms ? clock_after_ms(run->command.timeout_ms) : CLOCK_NEVER;
	struct vmm_result result = { .size = sizeof(result) };
	struct error err;

	signals_forward_to(task);
	if (pumps_start(task, attach_input(run), &err) < 0) {
		terminal_restore();
		return say("%s", err.text);
	}
	vmm_task_wait(task, &result, NULL);
	signals_stop_forwarding();
	if (pumps_finish(MAX(limit_ns, clock_after_ms(LAST_OUTPUT_MS)), &err) < 0) {
		result.timed_out = errno == ETIMEDOUT;
		result.status = result.timed_out ? EXIT_TIMEOUT : EXIT_VMM_FAILED;
		result.reason = err.text;
	}
	terminal_restore();
	/* Whoever has stopped reading our errors must not keep us past the limit either. */
	if (result.timed_out &&
	    poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) < 1)
		return result.status;
	print_reason(&result);
	if (run->timings)
		print_timings(&result, start_ns);
	return result.status;
}

int command_run(char **words)
{
	static struct run run = { .config = { .size = sizeof(run.config), .warn = warn },
				  .command.size = sizeof(run.command) };
	uint64_t start_ns = clock_now_ns();
	struct vmm_task *task;
	struct vmm_error error;
	struct error err;

	if (parse(&run, words, &err) < 0)
		return say("%s", err.text);
	if (run.help) {
		options_print_help(usage, options);
		return EXIT_SUCCESS;
	}
	if (vmm_run(&run.config, &run.command, &task, &error) < 0)
		return say("%s", error.message);
	return see_through(&run, task, start_ns);
}
