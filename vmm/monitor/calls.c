/* Every system call that a running monitor may make. docs/security.md publishes the tables. */
#include <linux/futex.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>

#include "jail_table.h"

/* clang-format off */
#define COMMON \
	JAIL_ALLOW_IF(ioctl, 1, KVM_RUN), \
	JAIL_ALLOW_IF(ioctl, 1, TUNSETOFFLOAD), \
	JAIL_ALLOW(write), /* interrupts, doorbells, and the greeting of a vsock call */ \
	/* Locks, conditions and the barrier. Priority inheritance and requeueing stay out. */ \
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_PRIVATE), \
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAKE_PRIVATE), \
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_BITSET_PRIVATE), \
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME), \
	JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD), \
	JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD), \
	JAIL_ALLOW(shutdown), /* vsock */ \
	JAIL_ALLOW(close), \
	JAIL_ALLOW_IF(madvise, 2, MADV_DONTNEED), /* the balloon, and vsock's windows */ \
	JAIL_ALLOW(getrandom), \
	JAIL_ALLOW(exit_group)

#define URING_ENGINE \
	JAIL_ALLOW(io_uring_enter)

#define POLL_ENGINE \
	JAIL_ALLOW(ppoll), \
	JAIL_ALLOW(preadv2), \
	JAIL_ALLOW(pwritev2), \
	JAIL_ALLOW(fdatasync), \
	JAIL_ALLOW(fallocate)

/* KVM answers only the process that made the VM, so no other can do this for the monitor. */
#define SAVING \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_MP_STATE), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_REGS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_SREGS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_XSAVE), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_XCRS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_DEBUGREGS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_LAPIC), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_MSRS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_VCPU_EVENTS), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_TSC_KHZ), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_IRQCHIP), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_CLOCK), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_DIRTY_LOG), \
	JAIL_ALLOW_IF(ioctl, 1, KVM_KVMCLOCK_CTRL), \
	JAIL_ALLOW_FIXED(ioctl, 1, KVM_SET_USER_MEMORY_REGION), /* to switch the dirty log */ \
	JAIL_ALLOW_IF(tgkill, 0, JAIL_OWN_ID), /* to kick a vCPU */ \
	JAIL_ALLOW(rt_sigreturn)
/* clang-format on */

static const struct jail_rule uring[] = { COMMON, URING_ENGINE };
static const struct jail_rule poll[] = { COMMON, POLL_ENGINE };
static const struct jail_rule savable_uring[] = { COMMON, URING_ENGINE, SAVING };
static const struct jail_rule savable_poll[] = { COMMON, POLL_ENGINE, SAVING };

const struct jail_table jail_tables[] = {
	{ "monitor_uring_filter", JAIL_RULES(uring) },
	{ "monitor_poll_filter", JAIL_RULES(poll) },
	{ "monitor_savable_uring_filter", JAIL_RULES(savable_uring) },
	{ "monitor_savable_poll_filter", JAIL_RULES(savable_poll) },
	{ 0 },
};
