#include "keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "stand_in.h"
#include "terminal.h"
#include "unix_socket.h"

#define LAST_WORDS_BYTES (64 * KIB)
#define LAST_WORDS_MS 5000
#define KILL_TIMEOUT_MS 1000

/* Once it is no longer GOES_ON, the container ends with that status. */
#define GOES_ON (-1)

static int set_status(struct keeper *keeper, const char *status, struct error *err)
{
	return state_update(keeper->container, json_pack("{ss}", "status", status), err);
}

static void note_monitor(void *pid, const struct vmm_info *info)
{
	*(pid_t *)pid = (pid_t)info->monitor_pid;
}

/* Only the monitor stops, so the container can still be asked about and killed. */
static int freeze(struct keeper *keeper, bool is_frozen, struct error *err)
{
	pid_t monitor = 0;

	if (keeper->sandbox &&
	    LIBVMM(err, vmm_inspect, keeper->sandbox, note_monitor, &monitor) < 0)
		return -1;
	if (monitor > 0 && kill(monitor, is_frozen ? SIGSTOP : SIGCONT) < 0)
		return fail_errno(err, "cannot signal the monitor");
	return set_status(keeper, is_frozen ? "paused" : "running", err);
}

static int start(struct keeper *keeper, struct error *err)
{
	if (keeper->sandbox &&
	    (hooks_run(keeper->bundle->spec, "startContainer",
		       state_describe(keeper->container, NULL), keeper->sandbox, err) < 0 ||
	     stand_in_start(keeper->sandbox, &keeper->bundle->process, &keeper->task, err) < 0))
		return -1;
	return set_status(keeper, "running", err);
}

/* The holder of a pod does as the pause program would. */
static int take_signal(const struct keeper *keeper, int number)
{
	if (number == SIGKILL)
		return STATUS_SIGNAL_BASE + SIGKILL;
	if (number && keeper->task)
		vmm_task_signal(keeper->task, number);
	else if (number == SIGTERM || number == SIGINT)
		return keeper->sandbox ? STATUS_SIGNAL_BASE + number : EXIT_SUCCESS;
	return GOES_ON;
}

static int hear_order(struct keeper *keeper, int listener)
{
	static const char *const needed[] = { [KEEPER_START] = "created",
					      [KEEPER_SIGNAL] = "created running paused",
					      [KEEPER_PAUSE] = "running",
					      [KEEPER_RESUME] = "paused" };
	AUTO_CLOSE int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct error err = { 0 }, none = { 0 };
	struct keeper_order order;
	int status = GOES_ON;

	if (message_receive(caller, &order, sizeof(order), NULL, 0) != sizeof(order) ||
	    order.kind >= ARRAY_LEN(needed))
		return GOES_ON;
	int result = state_expect(keeper->container, needed[order.kind], &err);
	if (result == 0 && order.kind == KEEPER_SIGNAL)
		status = take_signal(keeper, order.signal);
	else if (result == 0 && order.kind != KEEPER_START)
		result = freeze(keeper, order.kind == KEEPER_PAUSE, &err);
	else if (result == 0 && (result = start(keeper, &err)) < 0)
		status = EXIT_FAILURE;
	message_send(caller, result < 0 ? &err : &none, sizeof(err), NULL, 0);
	return status;
}

/* Returns GOES_ON if it is the guest's process that has ended. */
static int serve(struct keeper *keeper, int signals, int listener)
{
	for (int status = GOES_ON;;) {
		struct pollfd wanted[] = { { keeper->task ? vmm_task_fd(keeper->task) : -1, POLLIN,
					     0 },
					   { signals, POLLIN, 0 },
					   { listener, POLLIN, 0 } };

		if (status != GOES_ON ||
		    (poll(wanted, ARRAY_LEN(wanted), -1) > 0 && wanted[0].revents))
			return status;
		if (wanted[1].revents)
			status = take_signal(keeper, stand_in_read_signal(signals, keeper->task));
		else if (wanted[2].revents)
			status = hear_order(keeper, listener);
	}
}

/* Kubernetes shows the start of this file as the reason for a container's end. */
static void copy_last_words(const struct keeper *keeper)
{
	const struct vmm_file_options options = { sizeof(options), VMM_FILE_READ,
						  keeper->bundle->last_words,
						  .timeout_ms = LAST_WORDS_MS };
	AUTO_CLOSE_FILE struct vmm_file *file = NULL;
	char text[LAST_WORDS_BYTES];
	size_t size = 0, more = 1;

	if (!options.path || vmm_file_open(keeper->sandbox, &options, &file, NULL) < 0)
		return;
	for (; more && size < sizeof(text); size += more)
		vmm_file_read(file, text + size, sizeof(text) - size, &more, NULL);
	AUTO_CLOSE int copy = size ? open(keeper->bundle->last_words_file,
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

/* A kill does not depend on the guest, which gets only a moment to hand over what it wrote. */
static int finish(struct keeper *keeper, int status)
{
	uint64_t deadline_ns = status == GOES_ON ? CLOCK_NEVER : clock_after_ms(KILL_TIMEOUT_MS);
	struct error err;

	if (strcmp(state_status(keeper->container), "paused") == 0)
		freeze(keeper, false, &err);
	if (keeper->task && status != GOES_ON)
		vmm_task_kill(keeper->task);
	if (keeper->task && poll(&(struct pollfd){ vmm_task_fd(keeper->task), POLLIN, 0 }, 1,
				 KILL_TIMEOUT_MS) > 0) {
		int own = stand_in_finish(keeper->task, deadline_ns);

		status = status == GOES_ON ? own : status;
		copy_last_words(keeper);
	}
	terminal_restore();
	evidence_take_diff(keeper->container, keeper->sandbox);
	if (LIBVMM(&err, vmm_remove, keeper->sandbox, 0) < 0 && err.code != VMM_ERROR_NOT_FOUND)
		log_warning(NULL, err.text);
	/* A removal ignores writes that the root has lost, but the container's result is wrong. */
	vmm_logs(state_text(keeper->container, "sandbox"), 0, report_lost_write, &status, NULL);
	evidence_complete(keeper->container);
	return status;
}

static int prepare(struct keeper *keeper, int *signals, int *listener, struct error *err)
{
	struct container *container = keeper->container;
	const struct words *words = keeper->words;
	struct sockaddr_un address;

	if (state_update(container,
			 json_pack("{si so}", "pid", getpid(), "birth",
				   json_count(state_birth_of(getpid()))),
			 err) < 0 ||
	    (*signals = stand_in_catch_signals(err)) < 0 ||
	    stand_in_open_terminal(&keeper->bundle->process, words->console_socket, words->detach,
				   err) < 0 ||
	    guest_make(keeper, err) < 0)
		return -1;
	unix_address_at(&address, container->directory, STATE_SOCKET);
	if ((*listener = unix_listen(&address, SOCK_SEQPACKET)) < 0)
		return fail_errno(err, "cannot make the container's socket");
	return set_status(keeper, "created", err);
}

void keeper_live(struct keeper *keeper, int report)
{
	int signals = -1, listener = -1;
	struct error err;
	bool has_failed = prepare(keeper, &signals, &listener, &err) < 0;

	if (has_failed)
		terminal_restore();
	stand_in_report(report, has_failed ? &err : NULL);
	int status = serve(keeper, signals, listener);
	if (keeper->sandbox)
		status = finish(keeper, status);
	/* This also mends a state that was damaged meanwhile, for the sake of delete. */
	state_update(keeper->container, json_pack("{sb}", "isFinished", true), &err);
	_exit(status);
}
