/*
 * Runs during the build: has libseccomp compile one program's tables, and prints the filters as C.
 * A sealed program therefore spends no time on this, and allocates nothing that could fail. Any
 * failure here ends the build.
 */
#include <err.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail_table.h"

#define API_WITH_LISTENERS 5

/*
 * No library has a use for these, so they end even a program whose other calls are only refused.
 * A row with a condition denies only those uses of a call: a library may start a thread, call
 * abort(), or look for syslog's socket.
 */
/* clang-format off */
static const struct {
	enum jail_group group;
	const char *calls;
	struct scmp_arg_cmp when;
} intruders_calls[] = {
	{ JAIL_ATTACKS, .calls = "ptrace process_vm_readv process_vm_writev pidfd_getfd "
		"open_by_handle_at bpf perf_event_open userfaultfd keyctl add_key request_key "
		"modify_ldt iopl ioperm init_module finit_module delete_module kexec_load "
		"kexec_file_load reboot swapon" },
	{ JAIL_PROGRAMS, .calls = "execve execveat fork vfork mount umount2 pivot_root chroot fsopen "
		"fsmount move_mount open_tree unshare setns mknod mknodat setuid setreuid setresuid "
		"setgid setregid setresgid setgroups capset" },
	{ JAIL_PROGRAMS, "clone", { 0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0 } },
	{ JAIL_NETWORK, "socket", { 0, SCMP_CMP_NE, AF_UNIX, 0 } },
	{ JAIL_OTHERS, .calls = "pidfd_send_signal kill tkill rt_sigqueueinfo rt_tgsigqueueinfo "
		"connect bind listen accept accept4" },
	{ JAIL_OTHERS, "tgkill", { 2, SCMP_CMP_NE, SIGABRT, 0 } },
	{ JAIL_OTHERS, "sendto", { 4, SCMP_CMP_NE, 0, 0 } },
	{ JAIL_OTHERS, "mmap mprotect", { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC } },
	{ JAIL_OTHERS, "ioctl", { 1, SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI } },
};
/* clang-format on */

/* libseccomp returns a negative errno. */
static void check(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "libseccomp fails at %s: %s", what, strerror(-result));
}

static void allow(scmp_filter_ctx filter, const struct jail_rule *rule)
{
	const struct scmp_arg_cmp when[] = {
		{ (unsigned)rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value },
		{ (unsigned)rule->argument + 1, SCMP_CMP_MASKED_EQ,
		  ~((JAIL_FIXED_COUNT - 1) * JAIL_FIXED_BYTES),
		  (uint64_t)JAIL_FIXED_HIGH << 32 | JAIL_FIXED_LOW },
	};

	check(seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rule->call,
					   rule->is_fixed ? 2 : rule->argument >= 0, when),
	      "a rule of the table");
}

static void deny(scmp_filter_ctx filter, unsigned groups, uint32_t action)
{
	FOR_EACH (row, intruders_calls) {
		AUTO_FREE char *names = strdup(row->calls);

		check(names ? 0 : -ENOMEM, row->calls);
		for (char *rest = names, *name; row->group & groups && (name = strsep(&rest, " "));)
			check(seccomp_rule_add_exact_array(filter, action,
							   seccomp_syscall_resolve_name(name),
							   row->when.op != 0, &row->when),
			      name);
	}
}

static scmp_filter_ctx begin(uint32_t default_action)
{
	scmp_filter_ctx filter = seccomp_init(default_action);

	check(filter ? 0 : -ENOMEM, "a new filter");
	/* Under i386 and x32, the same numbers mean other calls. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
	      "the action for other architectures");
	return filter;
}

/* FORBID is the action on a forbidden call, but those in KILLED_GROUPS kill. */
static scmp_filter_ctx build(const struct jail_table *table, uint32_t forbid,
			     unsigned killed_groups)
{
	scmp_filter_ctx filter = begin(table->refuses_harmless_calls ? SCMP_ACT_TRAP : forbid);

	for (size_t i = 0; i < table->rule_count; i++)
		allow(filter, &table->rules[i]);
	deny(filter, killed_groups, SCMP_ACT_KILL_PROCESS);
	if (table->refuses_harmless_calls)
		deny(filter, ~killed_groups, forbid);
	return filter;
}

static scmp_filter_ctx build_denylist(unsigned groups)
{
	scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);

	deny(filter, groups, SCMP_ACT_ERRNO(EPERM));
	/* A filter cannot see what these do. Libraries take ENOSYS as a sign to use older calls. */
	if (groups & JAIL_PROGRAMS) {
		check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_clone3, 0), "clone3");
		check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_io_uring_setup, 0),
		      "io_uring_setup");
	}
	return filter;
}

/* Prints a struct sock_fprog, and releases FILTER. */
static void print_program(const struct jail_table *table, scmp_filter_ctx filter)
{
	static struct sock_filter code[JAIL_MAX_INSTRUCTIONS + 1];
	AUTO_FCLOSE FILE *file = tmpfile();

	if (!file)
		err(EXIT_FAILURE, "cannot make a temporary file");
	check(seccomp_export_bpf(filter, fileno(file)), "the export");
	seccomp_release(filter);
	ssize_t size = pread(fileno(file), code, sizeof(code), 0);
	if (size <= 0 || size == sizeof(code))
		errx(EXIT_FAILURE, "%s is empty or too long", table->filter);

	size_t length = (size_t)size / sizeof(*code);
	printf("{ %zu, (struct sock_filter *)(const struct sock_filter[]){\n", length);
	for (size_t i = 0; i < length; i++)
		printf("\t\t{ %#x, %u, %u, %#x },\n", code[i].code, code[i].jt, code[i].jf,
		       code[i].k);
	printf("\t} }");
}

static void print_rule(const struct jail_rule *rule)
{
	AUTO_FREE char *call = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, rule->call);
	bool is_exact = rule->mask == UINT64_MAX;
	const char *kind = rule->argument < 0 ? "always"
			   : rule->is_fixed   ? "fixed"
			   : is_exact	      ? "is"
					      : "without";

	printf("\t\t\"rule %s %d %s %lu %s\\n\"\n", call ?: "unknown", rule->argument, kind,
	       is_exact ? rule->value : rule->mask, rule->name);
}

int main(void)
{
	/* The kernel that builds need not be able to do what the one that runs can. */
	check(seccomp_api_set(API_WITH_LISTENERS), "the level of its API");
	puts("#include \"jail.h\"");
	for (const struct jail_table *table = jail_tables; table->filter; table++) {
		if (table->denied_groups) {
			printf("\nconst struct sock_fprog %s = ", table->filter);
			print_program(table, build_denylist(table->denied_groups));
			puts(";");
			continue;
		}
		printf("\nconst struct jail_filter %s = {\n\t.reporting = ", table->filter);
		print_program(table, build(table, SCMP_ACT_NOTIFY, 0));
		printf(",\n\t.inheriting = ");
		print_program(table, build(table, SCMP_ACT_NOTIFY, JAIL_ATTACKS));
		printf(",\n\t.killing = ");
		print_program(table, build(table, SCMP_ACT_KILL_PROCESS, 0));
		printf(",\n\t.refuses_harmless_calls = %d,\n\t.rules =\n",
		       table->refuses_harmless_calls);
		for (size_t i = 0; i < table->rule_count; i++)
			print_rule(&table->rules[i]);
		puts("};");
	}
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the filters");
	return EXIT_SUCCESS;
}
