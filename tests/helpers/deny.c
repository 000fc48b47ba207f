/* deny CALL CMD...: runs CMD as on a host that refuses one system call. */
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 3 ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(argv[1]),
			     0) < 0 ||
	    seccomp_load(filter) < 0)
		errx(2, "usage: deny CALL CMD...");
	execvp(argv[2], argv + 2);
	err(2, "%s", argv[2]);
}
