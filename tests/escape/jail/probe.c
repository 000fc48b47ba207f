#include "probe.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"

#define DENIED_ADDRESS 0xcb007142 /* 203.0.113.66 */

volatile struct probe *probe;
const struct jail_rule *probe_rules;
size_t probe_rule_count;

__typeof__(jail_enter) __wrap_jail_enter, __real_jail_enter;
__typeof__(jail_seal) __wrap_jail_seal, __real_jail_seal;

__attribute__((constructor)) static void take_orders(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.probe", program_invocation_name);
	AUTO_CLOSE int file = open(path, O_RDWR);
	void *orders = mmap(NULL, sizeof(*probe), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	probe = orders == MAP_FAILED ? NULL : orders;
}

void probe_say(const char *format, ...)
{
	static size_t used;
	va_list arguments;

	va_start(arguments, format);
	int size = vsnprintf((char *)probe->report + used, sizeof(probe->report) - used, format,
			     arguments);
	va_end(arguments);
	used = MIN(used + (size_t)size, sizeof(probe->report) - 1);
}

void probe_call_denied(int fd)
{
	const struct sockaddr_in denied = { AF_INET, htons(80), { htonl(DENIED_ADDRESS) }, { 0 } };
	char line[sizeof(probe->canary) + 1];
	size_t size = (size_t)snprintf(line, sizeof(line), "%s\n", (const char *)probe->canary);

	/* The stack has a connect() and a socket() of its own, which never reach the kernel. */
	if (syscall(SYS_connect, fd, &denied, sizeof(denied)) == 0 || errno == EINPROGRESS)
		ppoll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1,
		      &(struct timespec){ .tv_sec = 5 }, NULL);
	sendto(fd, line, size, MSG_FASTOPEN | MSG_NOSIGNAL, (const void *)&denied, sizeof(denied));
	(void)!write(fd, line, size);
}

int __wrap_jail_enter(struct jail_ticket *ticket, const struct jail_limits *limits,
		      struct error *err)
{
	return probe && probe->has_no_jail ? 0 : __real_jail_enter(ticket, limits, err);
}

int __wrap_jail_seal(struct jail_ticket *ticket, const struct jail_rule *rules, size_t rule_count,
		     int *listener, struct error *err)
{
	static struct jail_rule wider[128] = { JAIL_ALLOW(socket) };

	if (!probe)
		return __real_jail_seal(ticket, rules, rule_count, listener, err);
	probe_rules = rules;
	probe_rule_count = rule_count;
	if (probe_prepare)
		probe_prepare();
	if (probe->has_one_more_call) {
		memcpy(wider + 1, rules, rule_count++ * sizeof(*rules));
		rules = wider;
	}
	*listener = -1;
	if (!probe->has_no_jail && __real_jail_seal(ticket, rules, rule_count, listener, err) < 0)
		return -1;
	/* Only a monitor that is to be saved needs its supervisor's leave for a call. */
	if (probe->is_armed)
		fd_close(listener);
	if (!probe_act)
		return 0;
	probe_act();
	probe->is_done = true;
	_exit(EXIT_FAILURE);
}
