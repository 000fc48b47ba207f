/* The system call filter, and the parent's view of a call that it stopped. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"
#include "jail.h"

static int add_rules(scmp_filter_ctx filter, const struct jail_rule *rules, size_t count,
		     bool has_listener)
{
	int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);

	for (const struct jail_rule *rule = rules; result == 0 && rule < rules + count; rule++) {
		struct scmp_arg_cmp match = { (unsigned)rule->argument, SCMP_CMP_MASKED_EQ,
					      rule->mask, rule->value };

		if (!rule->needs_leave || !has_listener)
			result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call,
							rule->argument >= 0, &match);
	}
	return result;
}

/* libseccomp frees memory after it has loaded a filter, with calls that ours forbids. */
static int compile(struct jail_filter *filter, uint32_t otherwise)
{
	AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
	scmp_filter_ctx context = file < 0 ? NULL : seccomp_init(otherwise);

	if (!context)
		return -1;
	errno = 0;
	int result =
		add_rules(context, filter->rules, filter->rule_count, otherwise == SCMP_ACT_NOTIFY);
	if (result == 0)
		result = seccomp_export_bpf(context, file);
	/* For some failed allocations, it reports success and has made a different filter. */
	if (errno == ENOMEM)
		result = -ENOMEM;
	seccomp_release(context);
	errno = -result;
	if (result < 0)
		return -1;
	ssize_t size = fd_read_at(file, filter->instructions, sizeof(filter->instructions), 0);
	filter->length = (unsigned short)((size_t)MAX(size, 0) / sizeof(struct sock_filter));
	return size < 0 ? -1 : 0;
}

static int load(struct jail_filter *filter, unsigned long flags)
{
	struct sock_fprog program = { filter->length, (void *)filter->instructions };

	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			    flags | SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
			    &program);
}

/* If this fails, it is left empty, and jail_load() tries the other kind. */
void jail_compile(struct jail_filter *filter, const struct jail_rule *rules, size_t rule_count)
{
	filter->rules = rules;
	filter->rule_count = rule_count;
	filter->length = 0;
	compile(filter, SCMP_ACT_NOTIFY);
}

int jail_load(struct jail_ticket *ticket, struct jail_filter *filter, int *listener,
	      struct error *err)
{
	/* A process can have one listener, and a container runtime may hold it already. */
	*listener = load(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	if (*listener >= 0)
		ticket->layers |= BIT(JAIL_VIOLATION_REPORTS);
	else if (compile(filter, SCMP_ACT_KILL_PROCESS) < 0 || load(filter, 0) < 0)
		return fail_errno(err, "cannot load the seccomp filter");
	return 0;
}

int jail_seal(struct jail_ticket *ticket, const struct jail_rule *rules, size_t rule_count,
	      int *listener, struct error *err)
{
	struct jail_filter filter;

	jail_compile(&filter, rules, rule_count);
	return jail_load(ticket, &filter, listener, err);
}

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
