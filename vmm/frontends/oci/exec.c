/* The command exec, which leaves a shim for the new process. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "control.h"
#include "shim.h"
#include "terminal.h"

static int set_user(json_t *object, const char *given, struct error *err)
{
	AUTO_FREE char *user = strndup(given, strcspn(given, ":"));
	const char *group = text_after(strchrnul(given, ':'), ":");
	json_t *ids = json_object_get(object, "user");
	uint64_t uid, gid;

	if (!user || !text_to_number(user, UINT32_MAX, &uid) ||
	    (group && !text_to_number(group, UINT32_MAX, &gid)))
		return fail(err, "--user is UID[:GID], in numbers");
	if (!json_is_object(ids))
		json_object_set_new(object, "user", ids = json_object());
	json_object_set_new(ids, "uid", json_count(uid));
	return group ? json_object_set_new(ids, "gid", json_count(gid)) : 0;
}

/* Returns the container's own `process` object, with the changes from the command line. */
static json_t *describe(const struct args *args, const struct container *container,
			struct error *err)
{
	json_t *object = json_object_get(control_read_spec(container, err), "process");

	if (!object || (args->user && set_user(object, args->user, err) < 0))
		return NULL;
	json_t *variables = json_texts(args->variables), *own = json_object_get(object, "env");
	if (json_is_array(own))
		json_array_extend(own, variables);
	else
		json_object_set(object, "env", variables);
	json_object_update_new(object,
			       json_pack("{so sb ss*}", "args",
					 json_texts((const char **)args->operands + 1), "terminal",
					 args->terminal != 0, "cwd", args->cwd));
	return object;
}

static _Noreturn void run_shim(const struct args *args, const struct container *container,
			       struct process *process, int reply)
{
	struct vmm_sandbox *sandbox;
	struct vmm_task *task = NULL;
	struct error err;
	int signals = shim_catch_signals(&err);
	bool has_failed =
		signals < 0 || cgroup_enter(container, &err) < 0 ||
		!(sandbox = state_open_sandbox(container, &err)) ||
		shim_open_terminal(process, args->console_socket, args->detach, &err) < 0 ||
		shim_start(sandbox, process, &task, &err) < 0;

	if (has_failed)
		terminal_restore();
	shim_reply(reply, has_failed ? &err : NULL);
	struct pollfd wanted[] = { { vmm_task_fd(task), POLLIN, 0 }, { signals, POLLIN, 0 } };
	while (poll(wanted, ARRAY_LEN(wanted), -1) < 0 || !wanted[0].revents) {
		int number = wanted[1].revents ? shim_read_signal(signals, task) : 0;

		if (number)
			vmm_task_signal(task, number);
	}
	_exit(shim_finish(task, CLOCK_NEVER));
}

int oci_exec(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	static struct process process;
	int reply = -1;

	if (state_open(&container, args->root, args->operands[0], err) < 0 ||
	    state_expect(&container, "created running", err) < 0)
		return -1;
	const json_t *object = args->process ? bundle_read_json(args->process, err)
					     : describe(args, &container, err);
	if (!object)
		return -1;
	if (process_read(object, false, &process, err) < 0)
		return fail_within(err, "process.");
	process.has_terminal |= args->terminal;
	pid_t pid = shim_fork(&reply, err);
	if (pid == 0)
		run_shim(args, &container, &process, reply);
	if (pid > 0 && shim_write_pid(args->pid_file, pid, err) == 0)
		return args->detach ? 0 : shim_await(pid);
	if (pid > 0)
		kill(pid, SIGKILL);
	return -1;
}
