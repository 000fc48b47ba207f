#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "keeper.h"
#include "stand_in.h"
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

/* The container's own process, with what the command line changes. */
static json_t *describe(const struct words *words, const struct container *container,
			struct error *err)
{
	json_t *object = json_object_get(control_read_spec(container, err), "process");

	if (!object || (words->user && set_user(object, words->user, err) < 0))
		return NULL;
	json_t *variables = json_texts(words->variables), *own = json_object_get(object, "env");
	if (json_is_array(own))
		json_array_extend(own, variables);
	else
		json_object_set(object, "env", variables);
	json_object_update_new(object, json_pack("{so sb ss*}", "args",
						 json_texts((const char **)words->operands + 1),
						 "terminal", words->terminal, "cwd", words->cwd));
	return object;
}

static _Noreturn void stand_in(const struct words *words, const struct container *container,
			       struct process *process, int report)
{
	struct vmm_sandbox *sandbox;
	struct vmm_task *task = NULL;
	struct error err;
	int signals = stand_in_catch_signals(&err);
	bool has_failed =
		signals < 0 || cgroup_enter(container, &err) < 0 ||
		!(sandbox = state_open_sandbox(container, &err)) ||
		stand_in_open_terminal(process, words->console_socket, words->detach, &err) < 0 ||
		stand_in_start(sandbox, process, &task, &err) < 0;

	if (has_failed)
		terminal_restore();
	stand_in_report(report, has_failed ? &err : NULL);
	struct pollfd wanted[] = { { vmm_task_fd(task), POLLIN, 0 }, { signals, POLLIN, 0 } };
	while (poll(wanted, ARRAY_LEN(wanted), -1) < 0 || !wanted[0].revents) {
		int number = wanted[1].revents ? stand_in_read_signal(signals, task) : 0;

		if (number)
			vmm_task_signal(task, number);
	}
	_exit(stand_in_finish(task, CLOCK_NEVER));
}

int oci_exec(const struct words *words, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	static struct process process;
	int report = -1;

	if (state_open(&container, words->root, words->operands[0], err) < 0 ||
	    state_expect(&container, "created running", err) < 0)
		return -1;
	const json_t *object = words->process ? bundle_read_json(words->process, err)
					      : describe(words, &container, err);
	if (!object)
		return -1;
	if (process_read(object, false, &process, err) < 0)
		return fail_within(err, "process.");
	process.has_terminal |= words->terminal;
	pid_t pid = stand_in_fork(&report, err);
	if (pid == 0)
		stand_in(words, &container, &process, report);
	if (pid > 0 && stand_in_write_pid(words->pid_file, pid, err) == 0)
		return words->detach ? 0 : stand_in_await(pid);
	if (pid > 0)
		kill(pid, SIGKILL);
	return -1;
}
