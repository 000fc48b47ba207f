#include "monitor.h"

#include <linux/kvm.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "host.h"
#include "message.h"
#include "pages.h"
#include "text.h"

#define RETRY_MS 5

void monitor_init(struct monitor *monitor)
{
	monitor->process = (struct jail_process){ .pidfd = -1, .control = -1 };
	monitor->listener = -1;
}

int monitor_spawn(struct monitor *monitor, struct error *err)
{
	char program[PATH_MAX];

	if (program_find(HOST_MONITOR, program, err) < 0)
		return -1;
	if (access(program, X_OK) < 0)
		return fail_errno(err, "cannot start %s", program);
	return jail_spawn(program, &monitor->process, &monitor->ticket, err);
}

int monitor_configure(struct monitor *monitor, struct monitor_config *config, struct error *err)
{
	config->ticket = monitor->ticket;
	/* If it has died already, the event loop finds out how. */
	if ((message_send(monitor->process.control, config, sizeof(*config), config->fds,
			  ARRAY_LEN(config->fds)) < 0 &&
	     errno != EPIPE) ||
	    fd_set_nonblocking(monitor->process.control) < 0)
		return fail_errno(err, "cannot configure the monitor");
	return 0;
}

/* Any other cause means that the monitor has gone, which its socket is about to show. */
static bool may_pass(int cause)
{
	return cause == EAGAIN || cause == ETOOMANYREFS || cause == ENOMEM || cause == ENOBUFS;
}

static void send_orders(struct monitor *monitor)
{
	for (; monitor->order_count; monitor->order_count--) {
		struct pending_order *next = &monitor->orders[monitor->first_order];

		if (message_send(monitor->process.control, &next->order, sizeof(next->order),
				 &next->socket, 1) < 0 &&
		    may_pass(errno))
			return;
		fd_close(&next->socket);
		monitor->first_order = (monitor->first_order + 1) % MONITOR_MAX_ORDERS;
	}
	monitor->first_order = 0;
}

void monitor_order(struct monitor *monitor, struct monitor_order order, int socket)
{
	if (order.kind == MONITOR_COPY && !monitor->is_logging)
		monitor->leaves = ARRAY_LEN(((struct guest_memory *)0)->regions);
	monitor->is_logging |= order.kind == MONITOR_COPY || order.kind == MONITOR_LOAD;
	if (monitor->order_count == MONITOR_MAX_ORDERS) {
		fd_close(&socket);
		return;
	}
	monitor->orders[(monitor->first_order + monitor->order_count++) % MONITOR_MAX_ORDERS] =
		(struct pending_order){ order, socket };
	send_orders(monitor);
}

void monitor_watch(struct monitor *monitor, struct pollset *set)
{
	pollset_add(set, monitor->gone ? -1 : monitor->process.control, POLLIN,
		    &monitor->has_event);
	pollset_add(set, monitor->listener, POLLIN, &monitor->has_violation);
	/* No event says that there is memory, or room for descriptors. So we go by the clock. */
	send_orders(monitor);
	if (monitor->order_count)
		pollset_add_deadline(set, clock_after_ms(RETRY_MS));
}

static int check_listener(struct monitor *monitor, struct error *err)
{
	static const struct jail_rule logging = MONITOR_LOGGING_RULE;
	char call[JAIL_CALL_BYTES];
	int verdict = jail_judge_call(monitor->listener, monitor->leaves ? &logging : NULL, call,
				      sizeof(call));

	if (verdict < 0) {
		monitor->leaves--;
		return 0;
	}
	if (verdict)
		return fail(err,
			    "the sandbox was ended because its monitor made a forbidden system "
			    "call: %s",
			    call);
	fd_close(&monitor->listener);
	return 0;
}

int monitor_receive(struct monitor *monitor, struct monitor_event *event, struct error *err)
{
	AUTO_CLOSE int attached = -1;

	if (monitor->has_violation && check_listener(monitor, err) < 0)
		return -1;
	if (!monitor->has_event)
		return 0;
	/* Only the first event, which comes before the guest runs, may bring a descriptor. */
	ssize_t size = message_receive(monitor->process.control, event, sizeof(*event), &attached,
				       !monitor->ready);
	monitor->gone = size == 0;
	if (size == 0 || (size < 0 && errno == EAGAIN))
		return 0;
	if (size != sizeof(*event) || event->kind > MONITOR_PAUSED ||
	    (event->kind != MONITOR_FAILED && (event->kind == MONITOR_READY) == monitor->ready))
		return fail(err,
			    "the sandbox was ended because its monitor sent a malformed message");
	event->text[sizeof(event->text) - 1] = '\0';
	if (event->kind == MONITOR_READY) {
		monitor->ready = true;
		monitor->listener = fd_take(&attached);
	}
	return 1;
}

/* In /proc/PID/stat, counted from the state, which follows the name. */
enum {
	STAT_USER_TICKS = 11,
	STAT_SYSTEM_TICKS,
	STAT_RESIDENT_PAGES = 21,
	STAT_COUNT
};

void monitor_measure(const struct monitor *monitor, uint64_t *cpu_ms, uint64_t *memory_bytes)
{
	uint64_t numbers[STAT_COUNT] = { 0 };
	char path[64], text[1024] = "";

	/* Until we reap it, the number is its own. */
	snprintf(path, sizeof(path), "/proc/%d/stat", monitor->process.pid);
	if (monitor->process.pidfd >= 0)
		file_read_text(path, text, sizeof(text));
	char *rest = strrchr(text, ')');
	strsep(&rest, " ");
	for (size_t i = 0; rest && i < STAT_COUNT; i++)
		text_to_number(strsep(&rest, " "), UINT64_MAX, &numbers[i]);
	*cpu_ms = (numbers[STAT_USER_TICKS] + numbers[STAT_SYSTEM_TICKS]) * MS_PER_S /
		  (uint64_t)sysconf(_SC_CLK_TCK);
	*memory_bytes = numbers[STAT_RESIDENT_PAGES] * PAGE_BYTES;
}

void monitor_end(struct monitor *monitor, struct error *how)
{
	siginfo_t status = { 0 };
	struct monitor_event first = { 0 };

	monitor->gone = true;
	monitor->was_caught = false;
	if (monitor->process.pidfd < 0)
		return;
	pidfd_send_signal(monitor->process.pidfd, SIGKILL, NULL, 0);
	waitid(P_PIDFD, (id_t)monitor->process.pidfd, &status, WEXITED);
	/* Only one that never sent this has never run its guest. */
	if (!monitor->ready &&
	    message_receive(monitor->process.control, &first, sizeof(first), NULL, 0) > 0)
		monitor->ready = first.kind == MONITOR_READY;
	fd_close(&monitor->process.pidfd);
	fd_close(&monitor->process.control);
	fd_close(&monitor->listener);
	send_orders(monitor); /* which now fails, and closes their sockets */
	monitor->was_caught = status.si_code != CLD_EXITED && status.si_status == SIGSYS;
	if (status.si_code == CLD_EXITED)
		error_set(how, 0, "the monitor exited with status %d", status.si_status);
	else if (monitor->was_caught)
		error_set(how, 0,
			  "the monitor made a forbidden system call, which the kernel's log names");
	else
		error_set(how, 0, "the monitor was killed by signal %d", status.si_status);
}
