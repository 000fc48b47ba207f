/* The tool run_command. */
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "excerpt.h"
#include "fd.h"
#include "mcp.h"

#define ADVICE "to see them, send the output to a file and read that in parts"

/* A model writes for bash, so it gets that if the image has it. */
#define SHELL                                                                                    \
	"/bin/sh", "-c", "[ -x /bin/bash ] && exec /bin/bash -c \"$1\"; exec /bin/sh -c \"$1\"", \
		"sh"

static void collect(int *stream, struct excerpt *excerpt)
{
	char data[64 * KIB];
	ssize_t size = read(*stream, data, sizeof(data));

	if (size > 0)
		excerpt_add(excerpt, data, (size_t)size);
	else
		fd_close(stream);
}

static void supply(int *stream, const char **input)
{
	ssize_t size = write(*stream, *input, strlen(*input));

	*input += MAX(size, 0);
	if (!**input || (size < 0 && errno != EAGAIN))
		fd_close(stream);
}

static int pump(const struct tool_call *call, struct vmm_task *task, const char *text,
		struct excerpt *outputs[2], struct error *err)
{
	AUTO_CLOSE int input = vmm_task_take_stream(task, STDIN_FILENO);
	AUTO_CLOSE int output = vmm_task_take_stream(task, STDOUT_FILENO);
	AUTO_CLOSE int errors = vmm_task_take_stream(task, STDERR_FILENO);

	fd_set_nonblocking(input);
	for (bool is_over = false; !is_over;) {
		struct pollfd wanted[] = { { input, POLLOUT, 0 },
					   { output, POLLIN, 0 },
					   { errors, POLLIN, 0 },
					   { output < 0 && errors < 0 ? vmm_task_fd(task) : -1,
					     POLLIN, 0 },
					   { call->cancel, POLLRDHUP, 0 } };

		if (TEMP_FAILURE_RETRY(poll(wanted, ARRAY_LEN(wanted), -1)) < 0 ||
		    wanted[4].revents)
			return fail(err, "the call was cancelled");
		if (wanted[0].revents)
			supply(&input, &text);
		if (wanted[1].revents)
			collect(&output, outputs[0]);
		if (wanted[2].revents)
			collect(&errors, outputs[1]);
		is_over = wanted[3].revents;
	}
	return 0;
}

void call_add_warning(void *text, const char *message)
{
	fprintf(text, "[%s]\n", message);
}

static int run(struct tool_call *call, struct vmm_sandbox *sandbox,
	       const struct vmm_command *command, const char *input, struct error *err)
{
	AUTO_CLOSE_EXCERPT struct excerpt output = { 0 }, errors = { 0 };
	struct vmm_result result = { .size = sizeof(result) };
	AUTO_FREE_TASK struct vmm_task *task = NULL;

	if (!excerpt_open(&output, call->server->result_bytes) ||
	    !excerpt_open(&errors, call->server->result_bytes))
		return fail(err, "out of memory");
	if (LIBVMM(err, vmm_exec, sandbox, command, &task) < 0 ||
	    pump(call, task, input, (struct excerpt *[]){ &output, &errors }, err) < 0)
		return -1;
	excerpt_write(&output, ADVICE, call->text);
	if (errors.total)
		fputs("[standard error]\n", call->text);
	excerpt_write(&errors, ADVICE, call->text);
	if (LIBVMM(err, vmm_task_wait, task, &result) < 0)
		return -1;
	if (result.timed_out)
		return fail(err, "killed at its time limit of %g s",
			    (double)command->timeout_ms / MS_PER_S);
	if (result.status)
		return fail(err, "exit status %d%s%s", result.status, result.reason[0] ? ": " : "",
			    result.reason);
	if (!output.total && !errors.total)
		fputs("[exit status 0, and no output]\n", call->text);
	return 0;
}

int tool_run_command(struct tool_call *call, struct error *err)
{
	const struct mcp_server *server = call->server;
	struct vmm_command command = { .size = sizeof(command) };
	const char *script, *input = "";
	struct vmm_sandbox *sandbox;
	uint64_t seconds = 0;

	if (member_needed_text(call->arguments, "command", &script, err) < 0 ||
	    member_text(call->arguments, "directory", &command.directory, err) < 0 ||
	    member_text(call->arguments, "stdin", &input, err) < 0 ||
	    member_count(call->arguments, "timeout_seconds", UINT32_MAX, &seconds, err) < 0)
		return -1;
	command.arguments = (const char *[]){ SHELL, script, NULL };
	command.timeout_ms = MIN(seconds * MS_PER_S ?: UINT64_MAX, server->timeout_ms);
	/* A handle of its own sends warnings, such as for a refused connection, to the model. */
	if (LIBVMM(err, vmm_open, server->config.name, call_add_warning, call->text, &sandbox) < 0)
		return -1;
	int result = run(call, sandbox, &command, input, err);
	vmm_close(sandbox);
	return result;
}
