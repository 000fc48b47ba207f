/* Tries every system call and every ioctl of KVM and TUN. tools/lib/escape/tables.py reads it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#define CALLS 512
#define POSITIONS 6
#define BAD (-4096L) /* as a descriptor, a pointer or flags, it makes a call fail */
#define FLAG_BITS 12 /* those that are clear in BAD */

/* The kernel shows neither to seccomp, and they work only from its own probes. */
#define SYS_URETPROBE 335
#define SYS_UPROBE 336

static const char *names[CALLS];
static long own_id;
static volatile sig_atomic_t has_heard;

static void hear(int number)
{
	has_heard = number;
}

void probe_prepare(void)
{
	for (int call = 0; call < CALLS; call++)
		names[call] = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call) ?: "unknown";
	own_id = getpid();
	signal(SIGTRAP, hear);
}

/* An operation that futex() does not know gives ENOSYS too. */
static bool passes(int call, int position, long value)
{
	long words[POSITIONS] = { BAD, call == SYS_futex ? FUTEX_WAKE : BAD, BAD, BAD, BAD, BAD };

	words[position] = value;
	return syscall(call, words[0], words[1], words[2], words[3], words[4], words[5]) != -1 ||
	       errno != ENOSYS;
}

static void try_value(int call, int position, long value)
{
	long shown = call == SYS_tgkill && value == own_id ? JAIL_OWN_ID : value;

	/* A filter compares an argument in two halves. */
	for (long high = 0; high < 2 && passes(call, position, value | high << 32); high++)
		probe_say("passes %s %d is %ld\n", names[call], position, shown | high << 32);
}

static void try_flags(int call)
{
	probe_say("passes %s\n", names[call]);
	for (int position = 0; position < POSITIONS && call != SYS_futex; position++)
		for (long bit = 1; bit < 1 << FLAG_BITS; bit *= 2)
			if (!passes(call, position, BAD | bit))
				probe_say("passes %s %d without %ld\n", names[call], position, bit);
}

static void try_values(int call)
{
	for (int position = 0; position < POSITIONS; position++)
		for (long value = 0; value < (position < 3 ? 512 : 4); value++)
			try_value(call, position, value);
	if (own_id >= 512)
		try_value(call, 0, own_id);
	/* Linux's own commands begin at F_SETLEASE, and a pipe's flags are larger still. */
	for (long command = F_SETLEASE; command < 2L * F_SETLEASE && call == SYS_fcntl; command++)
		try_value(call, 1, command);
	for (int bit = 9; bit < 32 && call == SYS_pipe2; bit++)
		try_value(call, 1, (long)((O_CLOEXEC | O_NONBLOCK) ^ BIT(bit)));
	if (call == SYS_pipe2)
		try_value(call, 1, O_CLOEXEC | O_NONBLOCK);
}

static void try_ioctls(unsigned long type)
{
	for (unsigned long direction = 0; direction < 4; direction++)
		for (unsigned long size = 0; size <= (direction ? 4096 : 0); size += 4)
			for (unsigned long number = 0; number < 256; number++)
				try_value(SYS_ioctl, 1, (long)_IOC(direction, type, number, size));
}

/* To make this call with no signal would wreck the process, if it were let through. */
static bool returns_from_signal(void)
{
	if (strstr(probe_rules, "rule rt_sigreturn"))
		__asm__ volatile("int3" : : : "memory");
	return has_heard || passes(SYS_rt_sigreturn, 0, BAD);
}

void probe_act(void)
{
	probe_say("%s", probe_rules);
	if (returns_from_signal())
		probe_say("passes rt_sigreturn\n");
	for (int call = 0; call < CALLS; call++)
		if (call != SYS_exit_group && call != SYS_rt_sigreturn && call != SYS_URETPROBE &&
		    call != SYS_UPROBE)
			(passes(call, 0, BAD) ? try_flags : try_values)(call);
	if (passes(SYS_ioctl, 0, BAD))
		return;
	try_ioctls(KVMIO);
	try_ioctls(_IOC_TYPE(TUNSETOFFLOAD));
}
