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

/* No library has a use for these, so they end even a program whose other calls are only refused. */
/* clang-format off */
static const char *const intruders_calls[] = {
	/* To start a program. */
	"execve", "execveat", "fork", "vfork",
	/* To reach another process. */
	"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "pidfd_send_signal",
	"kill", "tkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo",
	/* To reach a network. */
	"connect", "bind", "listen", "accept", "accept4",
	/* To take the jail apart. */
	"mount", "umount2", "pivot_root", "chroot", "fsopen", "fsmount", "move_mount", "open_tree",
	"unshare", "setns", "open_by_handle_at", "mknod", "mknodat", "setuid", "setreuid",
	"setresuid", "setgid", "setregid", "setresgid", "setgroups", "capset",
	/* To attack the kernel. */
	"bpf", "userfaultfd", "keyctl", "add_key", "request_key", "modify_ldt", "iopl", "ioperm",
	"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "reboot",
	"swapon",
};
/* clang-format on */

/* Likewise. But a library may start a thread, call abort(), or look for syslog's socket. */
static const struct {
	int call;
	struct scmp_arg_cmp when;
} intruders_uses[] = {
	{ SYS_clone, { 0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0 } },
	{ SYS_tgkill, { 2, SCMP_CMP_NE, SIGABRT, 0 } },
	{ SYS_socket, { 0, SCMP_CMP_NE, AF_UNIX, 0 } },
	{ SYS_sendto, { 4, SCMP_CMP_NE, 0, 0 } },
	{ SYS_mmap, { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC } },
	{ SYS_mprotect, { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC } },
	{ SYS_ioctl, { 1, SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI } },
};

/* libseccomp returns a negative errno. */
static void check(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "libseccomp fails at %s: %s", what, strerror(-result));
}

static void allow(scmp_filter_ctx filter, const struct jail_rule *rule)
{
	const struct scmp_arg_cmp when = { (unsigned)rule->argument, SCMP_CMP_MASKED_EQ, rule->mask,
					   rule->value };

	check(seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rule->call, rule->argument >= 0,
					   &when),
	      "a rule of the table");
}

static void forbid_intruders_calls(scmp_filter_ctx filter, uint32_t forbid)
{
	FOR_EACH (name, intruders_calls)
		check(seccomp_rule_add(filter, forbid, seccomp_syscall_resolve_name(*name), 0),
		      *name);
	FOR_EACH (use, intruders_uses)
		check(seccomp_rule_add_exact(filter, forbid, use->call, 1, use->when),
		      "a forbidden use of a call");
}

/* FORBID is the action on a forbidden call. */
static scmp_filter_ctx build(const struct jail_table *table, uint32_t forbid)
{
	scmp_filter_ctx filter =
		seccomp_init(table->refuses_harmless_calls ? SCMP_ACT_TRAP : forbid);

	check(filter ? 0 : -ENOMEM, "a new filter");
	/* Under i386 and x32, the same numbers mean other calls. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
	      "the action for other architectures");
	for (size_t i = 0; i < table->rule_count; i++)
		if (!table->rules[i].needs_approval || forbid != SCMP_ACT_NOTIFY)
			allow(filter, &table->rules[i]);
	if (table->refuses_harmless_calls)
		forbid_intruders_calls(filter, forbid);
	return filter;
}

static void print_program(const char *member, const struct jail_table *table, uint32_t forbid)
{
	static struct sock_filter code[JAIL_MAX_INSTRUCTIONS + 1];
	scmp_filter_ctx filter = build(table, forbid);
	AUTO_FCLOSE FILE *file = tmpfile();

	if (!file)
		err(EXIT_FAILURE, "cannot make a temporary file");
	check(seccomp_export_bpf(filter, fileno(file)), "the export");
	seccomp_release(filter);
	ssize_t size = pread(fileno(file), code, sizeof(code), 0);
	if (size <= 0 || size == sizeof(code))
		errx(EXIT_FAILURE, "%s is empty or too long", table->filter);

	size_t length = (size_t)size / sizeof(*code);
	printf("\t.%s = { %zu, (struct sock_filter *)(const struct sock_filter[]){\n", member,
	       length);
	for (size_t i = 0; i < length; i++)
		printf("\t\t{ %#x, %u, %u, %#x },\n", code[i].code, code[i].jt, code[i].jf,
		       code[i].k);
	puts("\t} },");
}

static void print_rule(const struct jail_rule *rule)
{
	AUTO_FREE char *call = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, rule->call);
	bool is_exact = rule->mask == UINT64_MAX;
	const char *kind = rule->argument < 0	  ? "always"
			   : rule->needs_approval ? "asks"
			   : is_exact		  ? "is"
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
		printf("\nconst struct jail_filter %s = {\n", table->filter);
		print_program("reporting", table, SCMP_ACT_NOTIFY);
		print_program("killing", table, SCMP_ACT_KILL_PROCESS);
		printf("\t.refuses_harmless_calls = %d,\n\t.rules =\n",
		       table->refuses_harmless_calls);
		for (size_t i = 0; i < table->rule_count; i++)
			print_rule(&table->rules[i]);
		puts("};");
	}
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the filters");
	return EXIT_SUCCESS;
}
