/* E2B's processes are background commands, which outlive client and server. A pid is an id. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "fd.h"
#include "reply.h"

#define CHUNK_BYTES (48 * KIB)
#define BASH "/bin/bash"

int process_select(const json_t *message, uint64_t *id, struct error *err)
{
	json_t *selector = NULL;

	if (member_object(message, "process", &selector, err) < 0)
		return -1;
	if (member_find(selector, "tag"))
		return fail_as(err, HTTP_STATUS_NOT_IMPLEMENTED,
			       "vmm serve knows a process by its pid, and has no tags");
	return member_find(selector, "pid")
		       ? member_count(selector, "pid", UINT32_MAX, id, err)
		       : fail_as(err, HTTP_STATUS_BAD_REQUEST, "process.pid is missing");
}

struct search {
	uint64_t id;
	bool is_found, runs, has_terminal;
};

static void match(void *context, const struct vmm_task_info *task)
{
	struct search *search = context;

	if (task->id == search->id && task->background)
		*search = (struct search){ task->id, true, !task->ended_at_ms, task->terminal };
}

static int find(const struct call *call, bool must_run, struct search *search, struct error *err)
{
	*search = (struct search){ 0 };
	if (process_select(call->body, &search->id, err) < 0 ||
	    LIBVMM(err, vmm_list_tasks, call->sandbox.handle, match, search) < 0)
		return -1;
	return search->is_found && (search->runs || !must_run)
		       ? 0
		       : fail_as(err, HTTP_STATUS_NOT_FOUND, "there is no process with pid %lu",
				 search->id);
}

static void send_event(struct call *call, const char *kind, json_t *event)
{
	reply_message(call, json_pack("{s{so}}", "event", kind, event));
}

static void pass_output(struct call *call, const char *kind, int *stream)
{
	uint8_t bytes[CHUNK_BYTES];
	char text[CHUNK_BYTES / 3 * 4 + 64];
	ssize_t size = read(*stream, bytes, sizeof(bytes));

	if (size <= 0) {
		fd_close(stream);
		return;
	}
	char *end = text + sprintf(text, "{\"event\":{\"data\":{\"%s\":\"", kind);
	end += EVP_EncodeBlock((uint8_t *)end, bytes, (int)size);
	reply_message_text(call, text, (size_t)(stpcpy(end, "\"}}}") - text));
}

static int send_end(struct call *call, struct vmm_task *task, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };
	char status[32];

	if (LIBVMM(err, vmm_task_wait, task, &result) < 0)
		return -1;
	if (result.timed_out)
		return fail_as(err, HTTP_STATUS_GATEWAY_TIMEOUT, "%s", result.reason);
	snprintf(status, sizeof(status), "exit status %d", result.status);
	send_event(call, "end",
		   json_pack("{si sb ss ss*}", "exitCode", result.status, "exited", true, "status",
			     status, "error",
			     result.reason[0] ? result.reason
			     : result.status  ? status
					      : NULL));
	return reply_end(call, err);
}

static int follow(struct call *call, struct vmm_task *task, bool has_terminal, struct error *err)
{
	AUTO_CLOSE int output = vmm_task_take_stream(task, STDOUT_FILENO);
	AUTO_CLOSE int errors = vmm_task_take_stream(task, STDERR_FILENO);

	send_event(call, "start", json_pack("{so}", "pid", json_count(vmm_task_id(task))));
	while (output >= 0 || errors >= 0) {
		struct pollfd wanted[] = { { output, POLLIN, 0 },
					   { errors, POLLIN, 0 },
					   { call->http->peer->fd, POLLRDHUP, 0 } };

		/* What is ready goes out in one write, which for a short command is all of it. */
		if (poll(wanted, ARRAY_LEN(wanted), 0) == 0 && http_flush(call->http, err) == 0 &&
		    poll(wanted, ARRAY_LEN(wanted), SERVER_KEEPALIVE_MS) == 0)
			send_event(call, "keepalive", json_object());
		if (wanted[2].revents || ferror(call->http->peer->out))
			return http_client_left(err);
		if (wanted[0].revents)
			pass_output(call, has_terminal ? "pty" : "stdout", &output);
		if (wanted[1].revents)
			pass_output(call, "stderr", &errors);
	}
	return send_end(call, task, err);
}

int process_read_size(const json_t *message, uint64_t *rows, uint64_t *columns, struct error *err)
{
	json_t *terminal = NULL, *size = NULL;

	if (member_object(message, "pty", &terminal, err) < 0 ||
	    member_object(terminal, "size", &size, err) < 0 ||
	    member_count(size, "rows", UINT16_MAX, rows, err) < 0 ||
	    member_count(size, "cols", UINT16_MAX, columns, err) < 0)
		return -1;
	if (terminal) {
		*rows = *rows ?: 24;
		*columns = *columns ?: 80;
	}
	return 0;
}

static int read_command(const struct call *call, struct vmm_command *command, struct texts *words,
			struct texts *variables, struct error *err)
{
	const char *timeout = http_header(call->http, "Connect-Timeout-Ms"), *program;
	json_t *process = NULL;
	bool has_input = true;

	if (member_object(call->body, "process", &process, err) < 0 ||
	    member_needed_text(process, "cmd", &program, err) < 0 ||
	    texts_add(words, err, "%s", program) < 0 ||
	    member_texts(process, "args", words, err) < 0 ||
	    member_pairs(process, "envs", variables, err) < 0 ||
	    member_text(process, "cwd", &command->directory, err) < 0 ||
	    member_flag(call->body, "stdin", &has_input, err) < 0 ||
	    process_read_size(call->body, &command->rows, &command->columns, err) < 0)
		return -1;
	if (timeout && !text_to_number(timeout, INT64_MAX, &command->timeout_ms))
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "Connect-Timeout-Ms is not a number");
	if (command->directory && !command->directory[0])
		command->directory = NULL;
	command->arguments = words->items;
	command->environment = variables->items;
	command->user = call->user[0] ? call->user : NULL;
	command->keep_input = has_input || command->rows;
	return 0;
}

int process_start(struct call *call, struct error *err)
{
	AUTO_FREE_TEXTS struct texts words = { 0 }, variables = { 0 };
	struct vmm_command command = { .size = sizeof(command) };
	AUTO_FREE_TASK struct vmm_task *task = NULL;

	if (read_command(call, &command, &words, &variables, err) < 0)
		return -1;
	int result = LIBVMM(err, vmm_exec_attached, call->sandbox.handle, &command, &task);
	/* The SDKs always ask for bash, which a small image lacks. */
	if (result < 0 && err->code == VMM_ERROR_NO_COMMAND && strcmp(words.items[0], BASH) == 0) {
		snprintf((char *)words.items[0], sizeof(BASH), "/bin/sh");
		result = LIBVMM(err, vmm_exec_attached, call->sandbox.handle, &command, &task);
	}
	/* As for a user or a directory that the guest does not have. */
	if (result < 0 && err->code == VMM_ERROR_GUEST)
		err->code = HTTP_STATUS_BAD_REQUEST;
	return result ?: follow(call, task, command.rows, err);
}

int process_connect(struct call *call, struct error *err)
{
	AUTO_FREE_TASK struct vmm_task *task = NULL;
	struct search search;

	if (find(call, false, &search, err) < 0 ||
	    LIBVMM(err, vmm_attach, call->sandbox.handle, search.id, &task) < 0)
		return -1;
	return follow(call, task, search.has_terminal, err);
}

/* Only the start of a command line is kept, as one text. A script is its shell's last argument. */
static void describe(void *processes, const struct vmm_task_info *task)
{
	const char *rest = task->command + strcspn(task->command, " ");
	int program_size = (int)(rest - task->command);

	if (!task->background || task->ended_at_ms)
		return;
	json_t *arguments = json_array();
	for (bool is_script = false; *rest++;) {
		size_t size = is_script ? strlen(rest) : strcspn(rest, " ");

		json_array_append_new(arguments, json_stringn(rest, size));
		is_script = text_after(rest, "-c ");
		rest += size;
	}
	json_array_append_new(processes,
			      json_pack("{so s{ss# so}}", "pid", json_count(task->id), "config",
					"cmd", task->command, program_size, "args", arguments));
}

int process_list(struct call *call, struct error *err)
{
	json_auto_t *processes = json_array();

	return LIBVMM(err, vmm_list_tasks, call->sandbox.handle, describe, processes)
		       ?: reply_json(call, HTTP_STATUS_OK,
				     json_pack("{sO}", "processes", processes), err);
}

int process_signal(struct call *call, struct error *err)
{
	const json_t *given = json_object_get(call->body, "signal");
	const char *name = json_string_value(given) ?: "";
	json_int_t number = strcmp(name, "SIGNAL_SIGKILL") == 0	  ? SIGKILL
			    : strcmp(name, "SIGNAL_SIGTERM") == 0 ? SIGTERM
								  : json_integer_value(given);
	struct search search;

	if (number != SIGKILL && number != SIGTERM)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
	if (find(call, true, &search, err) < 0 ||
	    LIBVMM(err, vmm_kill, call->sandbox.handle, search.id, (int)number) < 0)
		return -1;
	return reply_nothing(call, err);
}
