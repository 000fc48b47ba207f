/* Checks and runs the hooks of config.json. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "program.h"
#include "spec.h"

struct hook {
	const char *path;
	struct texts arguments, variables;
	uint64_t timeout_s;
};

#define AUTO_FREE_HOOK __attribute__((cleanup(free_hook)))

static void free_hook(struct hook *hook)
{
	texts_free(&hook->arguments);
	texts_free(&hook->variables);
}

static int read_hook(const json_t *object, struct hook *hook, struct error *err)
{
	if (member_needed_text(object, "path", &hook->path, err) < 0 ||
	    member_texts(object, "args", &hook->arguments, err) < 0 ||
	    member_texts(object, "env", &hook->variables, err) < 0 ||
	    member_count(object, "timeout", INT32_MAX / MS_PER_S, &hook->timeout_s, err) < 0)
		return -1;
	if (hook->path[0] != '/')
		return fail(err, "path must be absolute");
	return hook->arguments.count ? 0 : texts_add(&hook->arguments, err, "%s", hook->path);
}

int hooks_check(const json_t *spec, struct error *err)
{
	json_t *hooks = NULL, *list, *object;
	const char *kind;
	size_t i;

	if (member_object(spec, "hooks", &hooks, err) < 0)
		return -1;
	json_object_foreach (hooks, kind, list) {
		if (member_objects(hooks, kind, &list, err) < 0)
			return fail_within(err, "hooks.");
		json_array_foreach (list, i, object) {
			AUTO_FREE_HOOK struct hook hook = { 0 };

			if (read_hook(object, &hook, err) < 0)
				return fail_within(err, "hooks.%s[%zu].", kind, i);
		}
	}
	return 0;
}

static int run_here(const struct hook *hook, const char *state, struct error *err)
{
	AUTO_CLOSE int input = fd_holding(state, strlen(state)), output = fd_holding("", 0);
	char said[256] = "";
	const struct program program = { hook->arguments.items,
					 hook->path,
					 hook->variables.items ?: (const char *[]){ NULL },
					 { input, output, output },
					 3,
					 .has_own_session = true };

	if (input < 0 || output < 0 || lseek(input, 0, SEEK_SET) < 0)
		return fail_errno(err, "cannot be run");
	int status = program_run(&program, hook->timeout_s * MS_PER_S);
	if (status < 0)
		return errno == ETIMEDOUT
			       ? fail(err, "has passed its timeout of %lu s", hook->timeout_s)
			       : fail_errno(err, "cannot be run");
	fd_read_at(output, said, sizeof(said) - 1, 0);
	text_cut_suffix(said, "\n");
	return status ? fail(err, "has failed with status %d%s%s", status, said[0] ? ": " : "",
			     said)
		      : 0;
}

static int run_in_guest(struct hook *hook, const char *state, struct vmm_sandbox *sandbox,
			struct error *err)
{
	const struct vmm_command command = { sizeof(command), hook->arguments.items,
					     hook->variables.items,
					     .timeout_ms = hook->timeout_s * MS_PER_S };
	struct vmm_result result = { .size = sizeof(result) };
	AUTO_FREE_TASK struct vmm_task *task = NULL;
	char ignored[4 * KIB];

	free((char *)hook->arguments.items[0]);
	hook->arguments.items[0] = strdup(hook->path);
	if (LIBVMM(err, vmm_exec, sandbox, &command, &task) < 0)
		return fail_within(err, "cannot be run: ");
	int input = vmm_task_take_stream(task, STDIN_FILENO);
	fd_write_all(input, state, strlen(state));
	close(input);
	struct pollfd outputs[] = { { vmm_task_take_stream(task, STDOUT_FILENO), POLLIN, 0 },
				    { vmm_task_take_stream(task, STDERR_FILENO), POLLIN, 0 } };
	while ((outputs[0].fd >= 0 || outputs[1].fd >= 0) &&
	       poll(outputs, ARRAY_LEN(outputs), -1) > 0)
		FOR_EACH (output, outputs)
			if (output->revents && read(output->fd, ignored, sizeof(ignored)) <= 0)
				fd_close(&output->fd);
	vmm_task_wait(task, &result, NULL);
	return result.status ? fail(err, "has failed with status %d%s%s", result.status,
				    result.reason[0] ? ": " : "", result.reason)
			     : 0;
}

int hooks_run(const json_t *spec, const char *kind, json_t *state, struct vmm_sandbox *sandbox,
	      struct error *err)
{
	AUTO_FREE char *text = json_dumps(state, JSON_COMPACT);
	json_t *object;
	size_t i;

	json_decref(state);
	json_array_foreach (json_object_get(json_object_get(spec, "hooks"), kind), i, object) {
		AUTO_FREE_HOOK struct hook hook = { 0 };

		if (!text)
			return fail(err, "out of memory");
		if (read_hook(object, &hook, err) < 0 ||
		    (sandbox ? run_in_guest(&hook, text, sandbox, err)
			     : run_here(&hook, text, err)) < 0)
			return fail_within(err, "hooks.%s[%zu], %s, ", kind, i, hook.path ?: "");
	}
	return 0;
}
