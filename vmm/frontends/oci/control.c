/* The commands that send a request to the shim, or only read a container's state. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "control.h"
#include "fd.h"
#include "message.h"
#include "signal_name.h"
#include "tree.h"
#include "unix_socket.h"

#define KILL_ANSWER_MS 10000
#define END_TIMEOUT_MS 60000 /* time for the shim to write the evidence */

int control_send(const struct container *container, struct shim_request request, int timeout_ms,
		 struct error *err)
{
	struct sockaddr_un address;

	unix_address_at(&address, container->directory, STATE_SOCKET);
	AUTO_CLOSE int shim = unix_connect(&address, SOCK_SEQPACKET);
	bool is_sent = shim >= 0 && message_send(shim, &request, sizeof(request), NULL, 0) == 0;
	if (is_sent && poll(&(struct pollfd){ shim, POLLIN, 0 }, 1, timeout_ms) == 0)
		return fail_as(err, VMM_ERROR_TIMEOUT, "the container %s does not answer",
			       container->id);
	if (!is_sent || message_receive(shim, err, sizeof(*err), NULL, 0) != sizeof(*err))
		return fail(err, "container not running: the container %s is %s", container->id,
			    state_status(container));
	return err->text[0] ? -1 : 0;
}

/* Returns a pidfd. If the state is damaged, the socket's peer credentials still name the shim. */
static int find_shim(const struct container *container)
{
	struct sockaddr_un address;
	struct ucred peer;

	if (container->state)
		return state_open_shim(container);
	unix_address_at(&address, container->directory, STATE_SOCKET);
	AUTO_CLOSE int shim = unix_connect(&address, SOCK_SEQPACKET);
	return getsockopt(shim, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) })
		       ?: pidfd_open(peer.pid, 0);
}

void control_kill(const struct container *container, bool waits)
{
	AUTO_CLOSE int shim = find_shim(container);
	struct pollfd ended = { shim, POLLIN, 0 };
	struct error ignored;

	if (shim < 0)
		return;
	if (control_send(container, (struct shim_request){ SHIM_SIGNAL, SIGKILL }, KILL_ANSWER_MS,
			 &ignored) < 0 ||
	    (waits && poll(&ended, 1, END_TIMEOUT_MS) == 0))
		pidfd_send_signal(shim, SIGKILL, NULL, 0);
	poll(&ended, 1, waits ? END_TIMEOUT_MS : 0);
}

json_t *control_read_spec(const struct container *container, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/" STATE_SPEC, container->directory);
	return bundle_read_json(path, err);
}

int control_start(struct container *container, struct error *err)
{
	if (control_send(container, (struct shim_request){ .kind = SHIM_START }, -1, err) < 0)
		return -1;
	json_auto_t *spec = control_read_spec(container, err);
	if (!spec ||
	    hooks_run(spec, "poststart", state_describe(container, "running"), NULL, err) < 0)
		log_warning(NULL, err->text);
	return 0;
}

int oci_start(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;

	return state_open(&container, args->root, args->operands[0], err)
		       ?: control_start(&container, err);
}

static int send_request(const struct args *args, enum shim_request_kind kind, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;

	return state_open(&container, args->root, args->operands[0], err)
		       ?: control_send(&container, (struct shim_request){ .kind = kind }, -1, err);
}

int oci_pause(const struct args *args, struct error *err)
{
	return send_request(args, SHIM_PAUSE, err);
}

int oci_resume(const struct args *args, struct error *err)
{
	return send_request(args, SHIM_RESUME, err);
}

int oci_kill(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	const char *name = args->operands[1] ?: "TERM";
	int number = signal_name_parse(name);

	if (state_open(&container, args->root, args->operands[0], err) < 0)
		return -1;
	if (number < 0)
		return fail(err, "there is no signal %.40s", name);
	if (state_expect(&container, "creating created running paused", err) < 0)
		return -1;
	if (number == SIGKILL)
		control_kill(&container, false);
	else if (control_send(&container, (struct shim_request){ SHIM_SIGNAL, number },
			      KILL_ANSWER_MS, err) < 0)
		return err->code == VMM_ERROR_TIMEOUT ? 0 : -1; /* it is already ending */
	return 0;
}

static int print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_SAFELY);
	json_decref(value);
	putchar('\n');
	return 0;
}

int oci_state(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;

	return state_open(&container, args->root, args->operands[0], err)
		       ?: print_json(state_describe(&container, NULL));
}

static bool wants_json(const struct args *args)
{
	return args->format && strcmp(args->format, "json") == 0;
}

int oci_list(const struct args *args, struct error *err)
{
	AUTO_CLOSEDIR DIR *listing = opendir(args->root);
	json_auto_t *all = json_array();
	bool is_table = !wants_json(args) && !args->quiet;

	if (!listing && errno != ENOENT)
		return fail_errno(err, "cannot read %s", args->root);
	if (is_table)
		printf("%-24s %-8s %-8s %s\n", "ID", "PID", "STATUS", "SANDBOX");
	for (const char *id; listing && (id = tree_next(listing));) {
		AUTO_CLOSE_CONTAINER struct container container;
		json_t *state = state_open(&container, args->root, id, err) < 0
					? NULL
					: state_describe(&container, NULL);

		json_array_append_new(all, state);
		if (state && is_table)
			printf("%-24s %-8lld %-8s %s\n", id,
			       json_integer_value(json_object_get(state, "pid")),
			       state_status(&container), state_text(&container, "sandbox") ?: "-");
		else if (state && args->quiet)
			puts(id);
	}
	return wants_json(args) && !args->quiet ? print_json(json_incref(all)) : 0;
}

static void print_task(void *context, const struct vmm_task_info *task)
{
	(void)context;
	if (!task->ended_at_ms)
		printf("%-6lu %s\n", task->id, task->command);
}

/* A manager asks for JSON and wants the host's pids. A person wants the guest's commands. */
int oci_ps(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;

	if (state_open(&container, args->root, args->operands[0], err) < 0)
		return -1;
	bool has_shim = state_expect(&container, "created running paused", err) == 0;
	if (wants_json(args))
		return print_json(
			state_text(&container, "cgroup") || !has_shim
				? cgroup_list(&container)
				: json_pack("[O]", json_object_get(container.state, "pid")));
	struct vmm_sandbox *sandbox = has_shim ? state_open_sandbox(&container, err) : NULL;
	if (!sandbox)
		return -1;
	printf("%-6s %s\n", "ID", "COMMAND");
	int result = LIBVMM(err, vmm_list_tasks, sandbox, print_task, NULL);
	vmm_close(sandbox);
	return result;
}
