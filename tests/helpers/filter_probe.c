/*
 * filter_probe [savable] uring|poll: seals itself as the monitor does, tries everything, and lists
 * what is let through. With the listener closed, a forbidden call fails with ENOSYS and does
 * nothing.
 */
#include <liburing.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filter.h"
#include "io.h"

#define CALLS 512
#define OPCODES 128
#define BAD (-4096L) /* as a descriptor, a pointer or flags, it makes a call fail */

/* The kernel shows neither to seccomp, and they work only from its own probes. */
#define SYS_URETPROBE 335
#define SYS_UPROBE 336

static bool passes(int call, int position, long value)
{
	long arguments[3] = { BAD, BAD, BAD };

	arguments[position] = value;
	return syscall(call, arguments[0], arguments[1], arguments[2], 0, BAD, BAD) >= 0 ||
	       errno != ENOSYS;
}

static bool is_savable;
static long own_id;
static volatile sig_atomic_t has_heard;

static void hear(int number)
{
	has_heard = number;
}

/* To make this call with no signal would wreck the process. */
static bool returns_from_signal(void)
{
	syscall(SYS_tgkill, own_id, own_id, SIGUSR1);
	return has_heard;
}

static void probe_call(int call, const char *name)
{
	if (call == SYS_rt_sigreturn ? is_savable && returns_from_signal() : passes(call, 0, BAD)) {
		printf("call %s\n", name);
		return;
	}
	if (call == SYS_tgkill && passes(call, 0, own_id))
		printf("call %s 0 own\n", name);
	for (int position = 0; position < 3 && !(call == SYS_rt_sigreturn && is_savable);
	     position++)
		for (long value = 0; value < 512; value++)
			if ((call != SYS_tgkill || value != own_id) &&
			    passes(call, position, value))
				printf("call %s %d %ld\n", name, position, value);
}

static void probe_ioctls(unsigned long type)
{
	for (unsigned long direction = 0; direction < 4; direction++)
		for (unsigned long size = 0; size <= 4096; size += 4)
			for (unsigned long number = 0; number < 256; number++)
				if (passes(SYS_ioctl, 1, (long)_IOC(direction, type, number, size)))
					printf("call ioctl 1 %lu\n",
					       _IOC(direction, type, number, size));
}

/* An opcode that the kernel lacks is invalid rather than forbidden. */
static void probe_ring(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		*io_uring_get_sqe(ring) =
			(struct io_uring_sqe){ .opcode = (uint8_t)opcode, .fd = -1 };
		if (io_uring_submit(ring) < 0 || io_uring_wait_cqe(ring, &cqe) < 0)
			_exit(1);
		const struct io_uring_permit *permit = io_uring_permits;
		while (permit->name && permit->opcode != opcode)
			permit++;
		if (cqe->res != -EACCES && (cqe->res != -EINVAL || opcode < IORING_OP_LAST))
			printf("ring %s\n", permit->name ? permit->name : "unlisted");
		io_uring_cqe_seen(ring, cqe);
	}
}

int main(int argc, char **argv)
{
	static char output[64 * KIB], *names[CALLS];
	struct jail_ticket ticket = { 0 };
	struct error err;
	struct io *io = strcmp(argv[argc - 1], "uring") == 0 ? io_open_uring(-1, &err) : NULL;
	int listener;

	is_savable = argc > 2;
	own_id = getpid();
	signal(SIGUSR1, hear);
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	for (int call = 0; call < CALLS; call++)
		names[call] = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    jail_load(&ticket, filter_compile(io, is_savable), &listener, &err) < 0 ||
	    close(listener) < 0)
		return 1;
	for (int call = 0; call < CALLS; call++)
		if (call != SYS_exit_group && call != SYS_URETPROBE && call != SYS_UPROBE)
			probe_call(call, names[call] ? names[call] : "unknown");
	probe_ioctls(KVMIO);
	probe_ioctls(_IOC_TYPE(TUNSETOFFLOAD));
	/* The engine keeps its ring right behind its struct io. */
	if (io)
		probe_ring((struct io_uring *)(io + 1));
	/* If this is forbidden, the exit status shows it. */
	puts("call exit_group");
	fflush(stdout);
	syscall(SYS_exit_group, 0);
	return 1;
}
