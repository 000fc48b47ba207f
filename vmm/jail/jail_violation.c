/* The parent's view of a call that the filter has stopped. */
#include <linux/seccomp.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include "jail.h"

bool jail_read_violation(int listener, char *text, size_t capacity)
{
	return jail_judge_call(listener, NULL, text, capacity);
}

static bool matches(const struct jail_rule *rule, const struct seccomp_data *call)
{
	return call->nr == rule->call && (call->args[rule->argument] & rule->mask) == rule->value;
}

int jail_judge_call(int listener, const struct jail_rule *leave, char *text, size_t capacity)
{
	struct seccomp_notif notice = { 0 };
	struct pollfd pending = { .fd = listener, .events = POLLIN };

	/* The ioctl would wait for ever on a listener that has only hung up. */
	if (poll(&pending, 1, 0) < 0 || !(pending.revents & POLLIN) ||
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return 0;
	if (leave && matches(leave, &notice.data)) {
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ notice.id,
						    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
		return -1;
	}
	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(notice.data.arch, notice.data.nr);
	snprintf(text, capacity, "%s(%#llx, %#llx, %#llx), number %d", name ? name : "unknown",
		 notice.data.args[0], notice.data.args[1], notice.data.args[2], notice.data.nr);
	return 1;
}
