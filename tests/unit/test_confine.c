/* What a trusted program can no longer do once it has confined itself, and what it still can. */
#include "test.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "confine.h"
#include "fd.h"
#include "program.h"

static const struct {
	enum confinement confinement;
	bool starts_programs, has_network, writes;
} cases[] = {
	{ CONFINE_PARENT, true, true, true },
	{ CONFINE_OFFLINE, false, false, true },
	{ CONFINE_READ_ONLY, false, true, false },
};

/* With these arguments a call does nothing. Unfiltered, those below fail with another errno. */
static bool is_denied(long call)
{
	return syscall(call, -1L, -1L, -1L, -1L, -1L, -1L) < 0 && errno == EPERM;
}

static void *do_nothing(void *context)
{
	return context;
}

TEST_EACH(a_confined_program_keeps_only_what_its_work_needs, ARRAY_LEN(cases))
{
	static const long attacks[] = { SYS_ptrace, SYS_process_vm_writev, SYS_pidfd_getfd,
					SYS_keyctl, SYS_add_key };
	bool has_landlock =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];
	struct rlimit core;
	pthread_t thread;

	FOR_EACH (call, attacks)
		REQUIRE(!is_denied(*call));
	confine(cases[round].confinement);
	FOR_EACH (call, attacks)
		REQUIRE(is_denied(*call));
	REQUIRE(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
	REQUIRE(getrlimit(RLIMIT_CORE, &core) == 0 && core.rlim_max <= 1);
	REQUIRE(syscall(SYS_capget, &header, sets) == 0 && !sets[1].permitted &&
		!(sets[0].permitted &
		  (BIT(CAP_SYS_MODULE) | BIT(CAP_SYS_RAWIO) | BIT(CAP_NET_RAW))));

	bool starts_programs = cases[round].starts_programs;
	REQUIRE(prctl(PR_GET_DUMPABLE) == (cases[round].confinement != CONFINE_OFFLINE));
	REQUIRE(is_denied(SYS_execve) != starts_programs &&
		is_denied(SYS_unshare) != starts_programs);
	REQUIRE((program_run(&(struct program){ .arguments = (const char *[]){ "true", NULL } },
			     0) == 0) == starts_programs);
	REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0 &&
		pthread_join(thread, NULL) == 0);

	REQUIRE((socket(AF_INET, SOCK_DGRAM, 0) >= 0) == cases[round].has_network);
	SUCCEEDS(socket(AF_UNIX, SOCK_DGRAM, 0));
	SUCCEEDS(open("/etc/passwd", O_RDONLY));
	REQUIRE((open("/dev/null", O_WRONLY) >= 0) == (cases[round].writes || !has_landlock));
	SUCCEEDS(fd_holding("a file in memory", 16));
	/* The search for leaks in exit() needs ptrace(). */
	_exit(EXIT_SUCCESS);
}
