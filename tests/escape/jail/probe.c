#include "probe.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"

#define DENIED_ADDRESS 0xcb007142 /* 203.0.113.66 */

volatile struct probe *probe;
const char *probe_rules;

__typeof__(jail_isolate) __wrap_jail_isolate, __real_jail_isolate;
__typeof__(jail_load_filter) __wrap_jail_load_filter, __real_jail_load_filter;

__attribute__((constructor)) static void map_settings(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.probe", program_invocation_name);
	AUTO_CLOSE int file = open(path, O_RDWR);
	void *mapped = mmap(NULL, sizeof(*probe), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	probe = mapped == MAP_FAILED ? NULL : mapped;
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

int __wrap_jail_isolate(struct jail_setup *setup, const struct jail_limits *limits,
			struct error *err)
{
	return probe && probe->has_no_jail ? 0 : __real_jail_isolate(setup, limits, err);
}

/*
 * A call that would be trapped or killed fails at once with ENOSYS, as a forbidden one does here,
 * since the sweep has no time for millions of signals. For a control, socket() is let through.
 */
static struct sock_fprog adapt(const struct sock_fprog *real)
{
	static struct sock_filter code[JAIL_MAX_INSTRUCTIONS] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	unsigned short length = probe->has_one_more_call ? 3 : 0;

	for (size_t i = 0; i < real->len; i++, length++) {
		code[length] = real->filter[i];
		if (code[length].code == (BPF_RET | BPF_K) &&
		    (code[length].k == SECCOMP_RET_TRAP ||
		     code[length].k == SECCOMP_RET_KILL_PROCESS))
			code[length].k = SECCOMP_RET_ERRNO | ENOSYS;
	}
	return (struct sock_fprog){ length, code };
}

int __wrap_jail_load_filter(struct jail_setup *setup, const struct jail_filter *filter,
			    int *listener, struct error *err)
{
	if (!probe)
		return __real_jail_load_filter(setup, filter, listener, err);
	probe_rules = filter->rules;
	if (probe_prepare)
		probe_prepare();
	struct jail_filter adapted = *filter;
	adapted.reporting = adapted.inheriting =
		adapt(setup->has_inherited_filter ? &filter->inheriting : &filter->reporting);
	*listener = -1;
	if (!probe->has_no_jail && __real_jail_load_filter(setup, &adapted, listener, err) < 0)
		return -1;
	fd_close(listener);
	if (!probe_act)
		return 0;
	probe_act();
	probe->is_done = true;
	_exit(EXIT_FAILURE);
}
