#include "attributes.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cgroup.h"
#include "fd.h"
#include "text.h"

#define MAX_NUMBERS 1024
#define FIRST "namespace=new"
#define JOINER "namespace=join"

#define FOR_EACH_ATTRIBUTE(field, start)                                      \
	for (const char *(field) = (const char *)(start)->payload;            \
	     (field) < (const char *)(start)->payload + (start)->header.size; \
	     (field) += strlen(field) + 1)                                    \
		if (*(field) == WIRE_ATTRIBUTE)

static int first = -1; /* A pidfd of the latest process that has made a PID namespace. */

static bool has(const struct wire_frame *start, const char *attribute)
{
	FOR_EACH_ATTRIBUTE (field, start)
		if (!attribute || strcmp(field + 1, attribute) == 0)
			return true;
	return false;
}

bool attributes_make_first(const struct wire_frame *start)
{
	return has(start, FIRST);
}

pid_t attributes_fork(const struct wire_frame *start)
{
	bool joins = first >= 0 && has(start, JOINER), is_first = has(start, FIRST);

	if (!joins && !is_first)
		return cgroup_fork(start->header.task);
	AUTO_CLOSE int own = pidfd_open(getpid(), 0);
	if (own < 0 || (joins ? setns(first, CLONE_NEWPID) : unshare(CLONE_NEWPID)) < 0)
		return -1;
	pid_t pid = cgroup_fork(start->header.task);
	int cause = errno;
	if (pid)
		setns(own, CLONE_NEWPID);
	if (pid > 0 && is_first) {
		fd_close(&first);
		first = pidfd_open(pid, 0);
	}
	errno = cause;
	return pid;
}

void attributes_prepare(const struct wire_frame *start)
{
	if (has(start, NULL))
		prctl(PR_SET_KEEPCAPS, true);
}

/* Sets the effective, permitted and inheritable capabilities, as far as the process has them. */
static int set_capabilities(const uint64_t sets[3])
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[2];

	if (syscall(SYS_capget, &header, data) < 0)
		return -1;
	for (unsigned i = 0; i < 2; i++) {
		uint32_t held = data[i].permitted;

		data[i] = (struct __user_cap_data_struct){ held & (uint32_t)(sets[0] >> 32 * i),
							   held & (uint32_t)(sets[1] >> 32 * i),
							   held & (uint32_t)(sets[2] >> 32 * i) };
	}
	return (int)syscall(SYS_capset, &header, data);
}

static int limit_capabilities(const uint64_t sets[5])
{
	for (unsigned long i = 0; i < 64; i++)
		if (!(sets[0] & BIT(i)) && prctl(PR_CAPBSET_DROP, i) < 0 && errno != EINVAL)
			return -1;
	if (set_capabilities((uint64_t[]){ sets[1] & sets[2], sets[2], sets[3] & sets[0] }) < 0)
		return -1;
	/* Like runc, skip an ambient capability that the other sets do not allow. */
	for (unsigned long i = 0; i < 64; i++)
		if (sets[4] & BIT(i))
			prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, i, 0L, 0L);
	return 0;
}

/* The namespace's first process may not have mounted its own /proc yet. */
static int show_own_processes(bool is_first)
{
	char seen[16] = "";

	if (!is_first && first < 0)
		return 0;
	if (!is_first && setns(first, CLONE_NEWNS) < 0)
		return -1;
	if (!is_first && readlink("/proc/self", seen, sizeof(seen) - 1) > 0 &&
	    strtol(seen, NULL, 10) == getpid())
		return 0;
	return unshare(CLONE_NEWNS)
		       ?: mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

static int set_groups(const uint64_t *numbers, size_t count)
{
	gid_t groups[MAX_NUMBERS];

	for (size_t i = 0; i < count; i++)
		groups[i] = (gid_t)numbers[i];
	return setgroups(count, groups);
}

static int apply(const char *attribute, uint64_t capabilities[5], bool *has_capabilities)
{
	uint64_t numbers[MAX_NUMBERS];
	char *next = strchr(attribute, '=');
	size_t count = 0;

	if (strcmp(attribute, FIRST) == 0 || strcmp(attribute, JOINER) == 0)
		return show_own_processes(strcmp(attribute, FIRST) == 0);
	while (next && strchr("=,", *next ?: ' ') && next[1] && count < MAX_NUMBERS)
		numbers[count++] = strtoull(next + 1, &next, 0);
	if (text_after(attribute, "rlimit=") && count == 3)
		return setrlimit((__rlimit_resource_t)numbers[0],
				 &(struct rlimit){ numbers[1], numbers[2] });
	if (text_after(attribute, "groups=") && count < MAX_NUMBERS)
		return set_groups(numbers, count);
	if (text_after(attribute, "umask=") && count == 1)
		return umask((mode_t)numbers[0]), 0;
	if (strcmp(attribute, "no-new-privileges") == 0)
		return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
	if (!text_after(attribute, "capabilities=") || count != 5)
		return errno = EINVAL, -1;
	memcpy(capabilities, numbers, count * sizeof(*numbers));
	*has_capabilities = true;
	return 0;
}

/* The process still has root's capabilities. Its exec drops those that are not set here. */
int attributes_apply(const struct wire_frame *start, struct error *err)
{
	bool has_capabilities = false;
	uint64_t capabilities[5];

	if (!has(start, NULL))
		return 0;
	if (set_capabilities((uint64_t[]){ UINT64_MAX, UINT64_MAX, 0 }) < 0)
		return fail_errno(err, "cannot keep the capabilities");
	FOR_EACH_ATTRIBUTE (field, start)
		if (apply(field + 1, capabilities, &has_capabilities) < 0)
			return fail_errno(err, "the command cannot have %.80s", field + 1);
	if (has_capabilities ? limit_capabilities(capabilities) < 0
			     : geteuid() && set_capabilities((uint64_t[3]){ 0 }) < 0)
		return fail_errno(err, "cannot set the capabilities");
	return 0;
}
