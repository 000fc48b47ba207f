/* A jailed program gives up everything but the descriptors that it holds. */
#include <cap-ng.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail_private.h"

static bool enter_empty_root(int root)
{
	/* Any directory would do as the mount point; this is one that every host has. */
	return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	       mount("jail", "/dev", "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC,
		     "mode=0555") == 0 &&
	       chdir("/dev") == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
	       umount2(".", MNT_DETACH) == 0 &&
	       (root < 0 || (fchdir(root) == 0 && chroot(".") == 0));
}

static bool become_nobody(void)
{
	return setgroups(0, NULL) == 0 && setresgid(JAIL_NOBODY, JAIL_NOBODY, JAIL_NOBODY) == 0 &&
	       setresuid(JAIL_NOBODY, JAIL_NOBODY, JAIL_NOBODY) == 0;
}

static int set_limit(__rlimit_resource_t resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN(value, limit.rlim_max);
	return setrlimit(resource, &limit);
}

static int set_limits(const struct jail_setup *setup, const struct jail_limits *limits)
{
	/* Without a user namespace, the user's other processes would count as threads too. */
	if (setup->layers & BIT(JAIL_USER_NAMESPACE) &&
	    set_limit(RLIMIT_NPROC, limits->threads) < 0)
		return -1;
	if (limits->memory_bytes && set_limit(RLIMIT_AS, limits->memory_bytes) < 0)
		return -1;
	if (set_limit(RLIMIT_CORE, 0) < 0 || set_limit(RLIMIT_MSGQUEUE, 0) < 0 ||
	    set_limit(RLIMIT_FSIZE, limits->file_bytes) < 0)
		return -1;
	return set_limit(RLIMIT_NOFILE, limits->fds);
}

/* CAPNG_SELECT_CAPS also clears the ambient set. */
static int clear_capabilities(capng_select_t sets)
{
	capng_clear(sets);
	return capng_apply(sets);
}

static int drop_bounding_set(void)
{
	if (capng_get_caps_process() < 0)
		return -1;
	/* This needs CAP_SETPCAP. Under no_new_privs, a set that stays grants nothing. */
	return capng_have_capability(CAPNG_EFFECTIVE, CAP_SETPCAP)
		       ? clear_capabilities(CAPNG_SELECT_BOUNDS)
		       : 0;
}

/* A change of uid clears the parent-death signal. Set it again, and check that the parent lives. */
static int follow_parent(void)
{
	struct pollfd parent = { .fd = JAIL_CONTROL_FD };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return -1;
	errno = ESRCH;
	return poll(&parent, 1, 0) == 0 ? 0 : -1;
}

int jail_isolate(struct jail_setup *setup, const struct jail_limits *limits, struct error *err)
{
	/*
	 * Ubuntu's AppArmor lets a parent clone us into a mount namespace, but then denies us every
	 * capability, and all use of files that were opened in another. So we make it ourselves,
	 * which fails there.
	 */
	if (unshare(CLONE_NEWNS) == 0)
		setup->layers |= BIT(JAIL_MOUNT_NAMESPACE);
	if (setup->layers & BIT(JAIL_MOUNT_NAMESPACE) && enter_empty_root(limits->root))
		setup->layers |= BIT(JAIL_EMPTY_ROOT);
	if (drop_bounding_set() < 0)
		return fail_errno(err, "cannot drop the capability bounding set");
	if (!setup->is_root || become_nobody())
		setup->layers |= BIT(JAIL_UNPRIVILEGED_USER);
	if (clear_capabilities(CAPNG_SELECT_CAPS) < 0)
		return fail_errno(err, "cannot drop capabilities");
	if (set_limits(setup, limits) < 0)
		return fail_errno(err, "cannot set resource limits");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return fail_errno(err, "cannot set no_new_privs");
	if (jail_enter_landlock(false, limits->root, limits->is_root_read_only))
		setup->layers |= BIT(JAIL_LANDLOCK);
	return follow_parent() < 0 ? fail_errno(err, "cannot follow the parent process") : 0;
}
