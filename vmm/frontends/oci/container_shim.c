#include "container_shim.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "shim.h"
#include "terminal.h"
#include "unix_socket.h"

#define TERMINATION_LOG_BYTES (64 * KIB)
#define TERMINATION_LOG_MS 5000
#define KILL_TIMEOUT_MS 1000

/* The handlers return this, or else the status with which the container is to end. */
#define STILL_RUNNING (-1)

static int set_status(struct guest *guest, const char *status, struct error *err)
{
	return state_update(guest->container, json_pack("{ss}", "status", status), err);
}

static void note_monitor(void *pid, const struct vmm_info *info)
{
	*(pid_t *)pid = (pid_t)info->monitor_pid;
}

/* Only the monitor stops, so the container can still be asked about and killed. */
static int freeze(struct guest *guest, bool is_frozen, struct error *err)
{
	pid_t monitor = 0;

	if (guest->sandbox && LIBVMM(err, vmm_inspect, guest->sandbox, note_monitor, &monitor) < 0)
		return -1;
	if (monitor > 0 && kill(monitor, is_frozen ? SIGSTOP : SIGCONT) < 0)
		return fail_errno(err, "cannot signal the monitor");
	return set_status(guest, is_frozen ? "paused" : "running", err);
}

static int start(struct guest *guest, struct error *err)
{
	if (guest->sandbox &&
	    (hooks_run(guest->bundle->spec, "startContainer",
		       state_describe(guest->container, NULL), guest->sandbox, err) < 0 ||
	     shim_start(guest->sandbox, &guest->bundle->process, &guest->task, err) < 0))
		return -1;
	return set_status(guest, "running", err);
}

/* A pod's pause container has no guest, so its shim acts as the pause program would. */
static int handle_signal(const struct guest *guest, int number)
{
	if (number == SIGKILL)
		return STATUS_SIGNAL_BASE + SIGKILL;
	if (number && guest->task)
		vmm_task_signal(guest->task, number);
	else if (number == SIGTERM || number == SIGINT)
		return guest->sandbox ? STATUS_SIGNAL_BASE + number : EXIT_SUCCESS;
	return STILL_RUNNING;
}

static int handle_request(struct guest *guest, int listener)
{
	static const char *const needed[] = { [SHIM_START] = "created",
					      [SHIM_SIGNAL] = "created running paused",
					      [SHIM_PAUSE] = "running",
					      [SHIM_RESUME] = "paused" };
	AUTO_CLOSE int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct error err = { 0 }, none = { 0 };
	struct shim_request request;
	int status = STILL_RUNNING;

	if (message_receive(caller, &request, sizeof(request), NULL, 0) != sizeof(request) ||
	    request.kind >= ARRAY_LEN(needed))
		return STILL_RUNNING;
	int result = state_expect(guest->container, needed[request.kind], &err);
	if (result == 0 && request.kind == SHIM_SIGNAL)
		status = handle_signal(guest, request.signal);
	else if (result == 0 && request.kind != SHIM_START)
		result = freeze(guest, request.kind == SHIM_PAUSE, &err);
	else if (result == 0 && (result = start(guest, &err)) < 0)
		status = EXIT_FAILURE;
	message_send(caller, result < 0 ? &err : &none, sizeof(err), NULL, 0);
	return status;
}

/*
 * Runs until a signal or request ends the container. Returns STILL_RUNNING if its process exits
 * first.
 */
static int serve(struct guest *guest, int signals, int listener)
{
	for (int status = STILL_RUNNING;;) {
		struct pollfd wanted[] = { { guest->task ? vmm_task_fd(guest->task) : -1, POLLIN,
					     0 },
					   { signals, POLLIN, 0 },
					   { listener, POLLIN, 0 } };

		if (status != STILL_RUNNING ||
		    (poll(wanted, ARRAY_LEN(wanted), -1) > 0 && wanted[0].revents))
			return status;
		if (wanted[1].revents)
			status = handle_signal(guest, shim_read_signal(signals, guest->task));
		else if (wanted[2].revents)
			status = handle_request(guest, listener);
	}
}

/* Kubernetes shows the start of this file as the reason for a container's end. */
static void copy_termination_log(const struct guest *guest)
{
	const struct vmm_file_options options = { sizeof(options), VMM_FILE_READ,
						  guest->bundle->termination_log,
						  .timeout_ms = TERMINATION_LOG_MS };
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	char text[TERMINATION_LOG_BYTES];
	size_t size = 0, more = 1;

	if (!options.path || vmm_file_open(guest->sandbox, &options, &file, NULL) < 0)
		return;
	for (; more && size < sizeof(text); size += more)
		vmm_file_read(file, text + size, sizeof(text) - size, &more, NULL);
	AUTO_CLOSE int copy = size ? open(guest->bundle->termination_log_file,
					  O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
				   : -1;
	fd_write_all(copy, text, size);
}

static bool report_lost_write(void *status, const char *line)
{
	json_auto_t *record =
		strstr(line, "\"event\":\"write-failed\"") ? json_loads(line, 0, NULL) : NULL;
	const char *reason = json_string_value(json_object_get(record, "reason"));

	if (reason) {
		log_error(reason);
		*(int *)status = STATUS_FAILED;
	}
	return !reason;
}

/* A kill must not depend on the guest, which gets only a moment to hand over its last output. */
static int finish(struct guest *guest, int status)
{
	uint64_t deadline_ns =
		status == STILL_RUNNING ? CLOCK_NEVER : clock_after_ms(KILL_TIMEOUT_MS);
	struct error err;

	if (strcmp(state_status(guest->container), "paused") == 0)
		freeze(guest, false, &err);
	if (guest->task && status != STILL_RUNNING)
		vmm_task_kill(guest->task);
	if (guest->task &&
	    poll(&(struct pollfd){ vmm_task_fd(guest->task), POLLIN, 0 }, 1, KILL_TIMEOUT_MS) > 0) {
		int own = shim_finish(guest->task, deadline_ns);

		status = status == STILL_RUNNING ? own : status;
		copy_termination_log(guest);
	}
	terminal_restore();
	evidence_take_diff(guest->container, guest->sandbox);
	if (LIBVMM(&err, vmm_remove, guest->sandbox, 0) < 0 && err.code != VMM_ERROR_NOT_FOUND)
		log_warning(NULL, err.text);
	/* A removal ignores writes that the root has lost, but the container's result is wrong. */
	vmm_logs(state_text(guest->container, "sandbox"), 0, report_lost_write, &status, NULL);
	evidence_complete(guest->container);
	return status;
}

static int prepare(struct guest *guest, int *signals, int *listener, struct error *err)
{
	struct container *container = guest->container;
	const struct args *args = guest->args;
	struct sockaddr_un address;

	if (state_update(container,
			 json_pack("{si so}", "pid", getpid(), "birth",
				   json_count(state_start_time(getpid()))),
			 err) < 0 ||
	    (*signals = shim_catch_signals(err)) < 0 ||
	    shim_open_terminal(&guest->bundle->process, args->console_socket, args->detach, err) <
		    0 ||
	    guest_make(guest, err) < 0)
		return -1;
	unix_address_at(&address, container->directory, STATE_SOCKET);
	if ((*listener = unix_listen(&address, SOCK_SEQPACKET)) < 0)
		return fail_errno(err, "cannot make the container's socket");
	return set_status(guest, "created", err);
}

void container_shim_run(struct guest *guest, int reply)
{
	int signals = -1, listener = -1;
	struct error err;
	bool has_failed = prepare(guest, &signals, &listener, &err) < 0;

	if (has_failed)
		terminal_restore();
	shim_reply(reply, has_failed ? &err : NULL);
	int status = serve(guest, signals, listener);
	if (guest->sandbox)
		status = finish(guest, status);
	/* This also rewrites a state file that was damaged meanwhile, so that delete can use it. */
	state_update(guest->container, json_pack("{sb}", "isFinished", true), &err);
	_exit(status);
}
