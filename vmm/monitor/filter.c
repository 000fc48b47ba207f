#include "filter.h"

#include <linux/futex.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitor_protocol.h"

static const struct jail_rule common[] = {
	JAIL_ALLOW_IF(ioctl, 1, KVM_RUN),
	JAIL_ALLOW_IF(ioctl, 1, TUNSETOFFLOAD),
	JAIL_ALLOW(write), /* interrupts, doorbells, and the greeting of a vsock call */
	/* Locks, conditions and the barrier. Priority inheritance and requeueing stay out. */
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_PRIVATE),
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAKE_PRIVATE),
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_BITSET_PRIVATE),
	JAIL_ALLOW_IF(futex, 1, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME),
	JAIL_ALLOW_IF(sendmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW_IF(recvmsg, 0, JAIL_CONTROL_FD),
	JAIL_ALLOW(shutdown), /* vsock */
	JAIL_ALLOW(close),
	JAIL_ALLOW_IF(madvise, 2, MADV_DONTNEED), /* the balloon, and vsock's windows */
	JAIL_ALLOW(getrandom),
	JAIL_ALLOW(exit_group),
};

static const struct jail_rule uring_engine[] = {
	JAIL_ALLOW(io_uring_enter),
};

static const struct jail_rule poll_engine[] = {
	JAIL_ALLOW(ppoll),     JAIL_ALLOW(preadv2),   JAIL_ALLOW(pwritev2),
	JAIL_ALLOW(fdatasync), JAIL_ALLOW(fallocate),
};

/* KVM answers only the process that made the VM, so no other can do this for the monitor. */
static const struct jail_rule saving[] = {
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_MP_STATE),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_REGS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_SREGS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_XSAVE),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_XCRS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_DEBUGREGS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_LAPIC),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_MSRS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_VCPU_EVENTS),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_TSC_KHZ),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_IRQCHIP),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_CLOCK),
	JAIL_ALLOW_IF(ioctl, 1, KVM_GET_DIRTY_LOG),
	JAIL_ALLOW_IF(ioctl, 1, KVM_KVMCLOCK_CTRL),
	MONITOR_LOGGING_RULE,
	JAIL_ALLOW(rt_sigreturn), /* from a kick */
};

int filter_seal(struct jail_ticket *ticket, bool with_io_uring, bool is_savable, int *listener,
		struct error *err)
{
	static struct jail_rule
		rules[ARRAY_LEN(common) + ARRAY_LEN(poll_engine) + ARRAY_LEN(saving) + 1];
	struct jail_rule *end = mempcpy(rules, common, sizeof(common));

	end = with_io_uring ? mempcpy(end, uring_engine, sizeof(uring_engine))
			    : mempcpy(end, poll_engine, sizeof(poll_engine));
	if (is_savable) {
		uint64_t own_id = (uint64_t)getpid();

		end = mempcpy(end, saving, sizeof(saving));
		*end++ = (struct jail_rule)JAIL_ALLOW_IF(tgkill, 0, own_id);
	}
	return jail_seal(ticket, rules, (size_t)(end - rules), listener, err);
}
