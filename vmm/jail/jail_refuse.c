/*
 * How a harmless call outside the table fails. The kernel skips the call and raises SIGSYS, and the
 * handler tells the parent and supplies the errno. That needs no listener, and never waits for the
 * parent's answer. An intruder can replace the handler's work, but cannot make the call run.
 */
#include <signal.h>
#include <sys/syscall.h>

#include "jail_private.h"
#include "message.h"

/* Libraries cope with a file that is missing, and with a call that the kernel lacks. */
static int errno_for(int call)
{
	static const int lookups[] = { SYS_open,      SYS_openat,     SYS_stat,
				       SYS_lstat,     SYS_newfstatat, SYS_access,
				       SYS_faccessat, SYS_readlink,   SYS_readlinkat };

	FOR_EACH (lookup, lookups)
		if (*lookup == call)
			return ENOENT;
	return ENOSYS;
}

static bool should_report(int call)
{
	static int reported[JAIL_MAX_REFUSALS];
	static size_t count;

	for (size_t i = 0; i < count; i++)
		if (reported[i] == call)
			return false;
	if (count == ARRAY_LEN(reported))
		return false;
	reported[count++] = call;
	return true;
}

static void refuse(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const struct jail_notice refusal = {
		JAIL_NOTICE_MARK,
		JAIL_NOTICE_REFUSED,
		.call = { .nr = info->si_syscall,
			  .args = { (uint64_t)registers[REG_RDI], (uint64_t)registers[REG_RSI],
				    (uint64_t)registers[REG_RDX] } },
	};
	int before = errno;

	(void)number;
	/* Such a signal comes from another process and not from the filter. */
	if (info->si_code <= 0)
		return;
	if (should_report(info->si_syscall))
		message_send(JAIL_CONTROL_FD, &refusal, sizeof(refusal), NULL, 0);
	registers[REG_RAX] = -errno_for(info->si_syscall);
	errno = before;
}

int jail_refuse_trapped_calls(void)
{
	return sigaction(SIGSYS,
			 &(struct sigaction){ .sa_sigaction = refuse, .sa_flags = SA_SIGINFO },
			 NULL);
}
