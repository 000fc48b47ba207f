/*
 * The system call filter. libseccomp does not write it: when an allocation fails, that library may
 * crash or loop for ever.
 */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail.h"

#define MAX_RULES 64
#define MAX_RULE_LENGTH 9

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset))
#define KEEP(bits) BPF_STMT(BPF_ALU | BPF_AND | BPF_K, (uint32_t)(bits))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), 0, count)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), count, 0)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define LOAD_CALL LOAD(offsetof(struct seccomp_data, nr))

/* The accumulator has the call's number before each rule, and after one that does not match. */
static struct sock_filter *add_rule(struct sock_filter *end, const struct jail_rule *rule)
{
	const struct sock_filter always[] = { SKIP_UNLESS(rule->call, 1),
					      RETURN(SECCOMP_RET_ALLOW) };

	if (rule->argument < 0)
		return mempcpy(end, always, sizeof(always));
	size_t low =
		offsetof(struct seccomp_data, args) + (size_t)rule->argument * sizeof(uint64_t);
	const struct sock_filter depending[MAX_RULE_LENGTH] = {
		SKIP_UNLESS(rule->call, 8),
		LOAD(low),
		KEEP(rule->mask),
		SKIP_UNLESS(rule->value, 4),
		LOAD(low + sizeof(uint32_t)),
		KEEP(rule->mask >> 32),
		SKIP_UNLESS(rule->value >> 32, 1),
		RETURN(SECCOMP_RET_ALLOW),
		LOAD_CALL,
	};
	return mempcpy(end, depending, sizeof(depending));
}

/* The numbers of i386 mean other calls. Those of x32 have a high bit, and so match no rule. */
static int load(const struct jail_rule *rules, size_t rule_count, bool has_listener)
{
	static const struct sock_filter start[] = {
		LOAD(offsetof(struct seccomp_data, arch)),
		SKIP_IF(AUDIT_ARCH_X86_64, 1),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD_CALL,
	};
	struct sock_filter code[ARRAY_LEN(start) + (size_t)MAX_RULES * MAX_RULE_LENGTH + 1];
	struct sock_filter *end = mempcpy(code, start, sizeof(start));

	for (size_t i = 0; i < rule_count; i++)
		if (!rules[i].needs_leave || !has_listener)
			end = add_rule(end, &rules[i]);
	*end++ = (struct sock_filter)RETURN(has_listener ? SECCOMP_RET_USER_NOTIF
							 : SECCOMP_RET_KILL_PROCESS);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			    SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
				    (has_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0),
			    &(struct sock_fprog){ (unsigned short)(end - code), code });
}

int jail_seal(struct jail_ticket *ticket, const struct jail_rule *rules, size_t rule_count,
	      int *listener, struct error *err)
{
	if (rule_count > MAX_RULES)
		return fail(err, "the seccomp filter has more than %d rules", MAX_RULES);
	/* A process can have one listener, and a container runtime may hold it already. */
	*listener = load(rules, rule_count, true);
	if (*listener >= 0)
		ticket->layers |= BIT(JAIL_VIOLATION_REPORTS);
	else if (load(rules, rule_count, false) < 0)
		return fail_errno(err, "cannot load the seccomp filter");
	return 0;
}
