#include "monitor.h"

#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "host.h"
#include "pages.h"
#include "text.h"

static const struct jail_program program = { HOST_MONITOR, "its monitor",
					     .max_message_bytes = sizeof(struct monitor_event) };

int monitor_spawn(struct monitor *monitor, struct error *err)
{
	return jail_start(&monitor->jail, &program, err);
}

int monitor_configure(struct monitor *monitor, const struct monitor_config *config,
		      struct error *err)
{
	return jail_configure(&monitor->jail, config->strict, config, sizeof(*config), config->fds,
			      ARRAY_LEN(config->fds), err);
}

void monitor_send(struct monitor *monitor, struct monitor_request request, int socket)
{
	jail_send(&monitor->jail, &request, sizeof(request), &socket, 1);
}

/* Rewords the error of a monitor that has ended, for the sandbox's user. */
static enum jail_event explain_end(struct monitor *monitor, enum jail_event end, struct error *err)
{
	const siginfo_t *status = &monitor->jail.status;

	/* It may have run its guest before we have read MONITOR_READY. */
	monitor->ready |= monitor->jail.is_sealed;
	if (end == JAIL_EXITED)
		error_set(err, 0, "the monitor %s %d",
			  status->si_code == CLD_EXITED ? "exited with status"
							: "was killed by signal",
			  status->si_status);
	else if (end != JAIL_FAILED)
		error_prefix(err, "the sandbox was ended because ");
	return end;
}

enum jail_event monitor_receive(struct monitor *monitor, struct monitor_event *event,
				struct error *err)
{
	enum jail_event found = jail_receive(&monitor->jail, event, err);

	if (found == JAIL_MESSAGE && !monitor_event_check(event, monitor->ready))
		found = jail_reject(&monitor->jail, err);
	monitor->ready |= found == JAIL_MESSAGE;
	return found < 0 ? explain_end(monitor, found, err) : found;
}

enum jail_event monitor_end(struct monitor *monitor, struct error *how)
{
	return explain_end(monitor, jail_stop(&monitor->jail, how), how);
}

/* Fields of /proc/PID/stat, counted from the process's state, which follows its name. */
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

	/* The pid cannot be reused until we reap the process. */
	snprintf(path, sizeof(path), "/proc/%d/stat", monitor->jail.pid);
	if (monitor->jail.is_running)
		file_read_text(path, text, sizeof(text));
	char *rest = strrchr(text, ')');
	strsep(&rest, " ");
	for (size_t i = 0; rest && i < STAT_COUNT; i++)
		text_to_number(strsep(&rest, " "), UINT64_MAX, &numbers[i]);
	*cpu_ms = (numbers[STAT_USER_TICKS] + numbers[STAT_SYSTEM_TICKS]) * MS_PER_S /
		  (uint64_t)sysconf(_SC_CLK_TCK);
	*memory_bytes = numbers[STAT_RESIDENT_PAGES] * PAGE_BYTES;
}
