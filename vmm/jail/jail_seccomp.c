/* Loads a system call filter, which compile.c has made. */
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail_private.h"

static int load(const struct sock_fprog *program, unsigned flags)
{
	struct sock_filter code[JAIL_MAX_INSTRUCTIONS];

	for (size_t i = 0; i < program->len; i++) {
		code[i] = program->filter[i];
		if (code[i].code == (BPF_JMP | BPF_JEQ | BPF_K) && code[i].k == JAIL_OWN_ID)
			code[i].k = (uint32_t)getpid();
	}
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			    flags | SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
			    &(struct sock_fprog){ program->len, code });
}

int jail_load_filter(struct jail_setup *setup, const struct jail_filter *filter, int *listener,
		     struct error *err)
{
	if (filter->refuses_harmless_calls && jail_refuse_trapped_calls() < 0)
		return fail_errno(err, "cannot handle SIGSYS");
	/* A process can have one listener, and a container runtime may hold it already. */
	*listener = load(setup->has_inherited_filter ? &filter->inheriting : &filter->reporting,
			 SECCOMP_FILTER_FLAG_NEW_LISTENER);
	if (*listener >= 0)
		setup->layers |= BIT(JAIL_VIOLATION_REPORTS);
	else if (load(&filter->killing, 0) < 0)
		return fail_errno(err, "cannot load the seccomp filter");
	return 0;
}
