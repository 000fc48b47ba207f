#include "confine.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail_private.h"

/* Root needs these to use other users' files, and the space that a file system reserves. */
#define FILE_CAPABILITIES                                                                      \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_FOWNER) | \
	 BIT(CAP_FSETID) | BIT(CAP_LEASE) | BIT(CAP_SYS_RESOURCE))

/* These make and end jails, open a TAP or a low port, and follow a path through /proc/PID. */
#define PARENT_CAPABILITIES                                                               \
	(FILE_CAPABILITIES | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_CHROOT) | BIT(CAP_SETUID) | \
	 BIT(CAP_SETGID) | BIT(CAP_SETPCAP) | BIT(CAP_SETFCAP) | BIT(CAP_KILL) |          \
	 BIT(CAP_NET_ADMIN) | BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_SYS_PTRACE))

/* From calls.c. */
extern const struct sock_fprog confined_parent_filter, confined_online_filter,
	confined_offline_filter;

static const struct {
	const struct sock_fprog *filter;
	uint64_t capabilities;
} confinements[] = {
	[CONFINE_PARENT] = { &confined_parent_filter, PARENT_CAPABILITIES },
	[CONFINE_OFFLINE] = { &confined_offline_filter, FILE_CAPABILITIES },
	[CONFINE_READ_ONLY] = { &confined_online_filter, 0 },
};

/* libcap-ng would bring the name service into the static supervisor. */
static void keep_capabilities(uint64_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return;
	FOR_EACH (set, sets) {
		set->effective &= (uint32_t)kept;
		set->permitted &= (uint32_t)kept;
		set->inheritable &= (uint32_t)kept;
		kept >>= 32;
	}
	syscall(SYS_capset, &header, sets);
}

void confine(enum confinement confinement)
{
	/* This also keeps root from getting its capabilities back with an exec. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* A limit of 0 does not stop a core that is piped to a program, but 1 stops any. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 });
	keep_capabilities(confinements[confinement].capabilities);
	if (confinement == CONFINE_OFFLINE)
		prctl(PR_SET_DUMPABLE, 0);
	if (confinement == CONFINE_READ_ONLY)
		jail_enter_landlock(true, -1, false);
	/* Without the flag, kernels before 5.16 slow the process with mitigations of Spectre. */
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		confinements[confinement].filter);
}
