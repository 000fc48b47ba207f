#include "filter.h"

#include <linux/futex.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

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

int filter_apply(struct jail_ticket *ticket, bool with_io_uring, int *listener, struct error *err)
{
	struct jail_rule
		rules[ARRAY_LEN(common) + ARRAY_LEN(uring_engine) + ARRAY_LEN(poll_engine)];
	struct jail_rule *end = mempcpy(rules, common, sizeof(common));

	end = with_io_uring ? mempcpy(end, uring_engine, sizeof(uring_engine))
			    : mempcpy(end, poll_engine, sizeof(poll_engine));
	return jail_seal(ticket, rules, (size_t)(end - rules), listener, err);
}
