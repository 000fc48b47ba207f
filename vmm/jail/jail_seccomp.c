/* Loads a system call filter, which compile.c has made. */
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail_private.h"

static uintptr_t fixed_address;

/* The memory is shared, so that MADV_DONTNEED cannot make zeros of it. */
const void *jail_fix_arguments(const void *arguments, struct error *err)
{
	const size_t size = JAIL_FIXED_COUNT * JAIL_FIXED_BYTES;
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED || mprotect(memcpy(page, arguments, size), size, PROT_READ) < 0) {
		error_set(err, errno, "cannot make a read-only page");
		return NULL;
	}
	fixed_address = (uintptr_t)page;
	return page;
}

/* Fills in what was not known when the filter was compiled. */
static uint32_t resolve(uint32_t value)
{
	switch (value) {
	case JAIL_OWN_ID:
		return (uint32_t)getpid();
	case JAIL_FIXED_HIGH:
		return (uint32_t)(fixed_address >> 32);
	case JAIL_FIXED_LOW:
		return (uint32_t)fixed_address;
	default:
		return value;
	}
}

static int load(const struct sock_fprog *program, unsigned flags)
{
	struct sock_filter code[JAIL_MAX_INSTRUCTIONS];

	for (size_t i = 0; i < program->len; i++) {
		code[i] = program->filter[i];
		if (code[i].code == (BPF_JMP | BPF_JEQ | BPF_K))
			code[i].k = resolve(code[i].k);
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
