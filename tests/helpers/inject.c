/*
 * inject PROGRAM call|allocation N CMD...: runs CMD, and fails the Nth of those that PROGRAM makes
 * before a guest first runs. The file `injected` then names it. PROGRAM has fallible.c in it, and
 * its children count until they start another.
 */
#include "inject.h"

#include <err.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"

#define MAX_TASKS (1 << 22)

/* As they are used, these cannot fail. */
static const long sure_calls[] = {
	SYS_exit,	    SYS_exit_group,	 SYS_close,
	SYS_close_range,    SYS_getpid,		 SYS_gettid,
	SYS_getppid,	    SYS_getuid,		 SYS_geteuid,
	SYS_getegid,	    SYS_umask,		 SYS_brk,
	SYS_munmap,	    SYS_futex,		 SYS_rt_sigaction,
	SYS_rt_sigprocmask, SYS_set_robust_list, SYS_rseq,
	SYS_clock_gettime,  SYS_getrandom,
};

static const char *program;
static bool fails_allocations, has_guest_run;
static long left;
static bool is_target[MAX_TASKS];
static pid_t victim;
static unsigned long long victims_argument;

static bool is_named(pid_t task)
{
	char path[64], name[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", task);
	file_read_text(path, name, sizeof(name));
	name[strcspn(name, "\n")] = '\0';
	return strcmp(name, program) == 0;
}

static bool counts(const struct user_regs_struct *registers)
{
	if (registers->orig_rax == INJECT_QUESTION)
		return fails_allocations && registers->rdi == QUESTION_ALLOCATE;
	FOR_EACH (call, sure_calls)
		if ((long)registers->orig_rax == *call)
			return false;
	return !fails_allocations;
}

static void see_call(pid_t task)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, task, 0, &registers) < 0)
		return;
	if (task == victim) {
		registers.rax = (unsigned long long)-ENOMEM;
		registers.rdi = victims_argument;
		victim = ptrace(PTRACE_SETREGS, task, 0, &registers) < 0 ? victim : 0;
		return;
	}
	struct __ptrace_syscall_info info = { 0 };
	if (ptrace(PTRACE_GET_SYSCALL_INFO, task, sizeof(info), &info) < 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;
	has_guest_run |= registers.orig_rax == SYS_ioctl && registers.rsi == KVM_RUN;
	if (registers.orig_rax == INJECT_QUESTION && registers.rdi == QUESTION_START)
		is_target[task] = is_named(task);
	if (has_guest_run || !is_target[task] || !counts(&registers) || --left)
		return;
	AUTO_FCLOSE FILE *note = fopen("injected", "w");
	if (!fails_allocations)
		fprintf(note, "%s(%#llx, %#llx)",
			seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)registers.orig_rax),
			registers.rdi, registers.rsi);
	/* A filter sees the call that takes its place, so that is one which every filter allows. */
	victims_argument = registers.rdi;
	registers.orig_rax = SYS_close;
	registers.rdi = -1ULL;
	ptrace(PTRACE_SETREGS, victim = task, 0, &registers);
}

/* Returns the signal to pass on. */
static long see_stop(pid_t task, int status)
{
	int event = status >> 16;
	unsigned long child;

	if (WSTOPSIG(status) == (SIGTRAP | 0x80))
		see_call(task);
	else if (!event)
		return WSTOPSIG(status);
	else if (event == PTRACE_EVENT_EXEC)
		is_target[task] = false;
	else if (event != PTRACE_EVENT_STOP && ptrace(PTRACE_GETEVENTMSG, task, 0, &child) == 0)
		is_target[child] = is_target[task];
	return 0;
}

int main(int argc, char **argv)
{
	int gate[2], status, result = EXIT_FAILURE;

	if (argc < 5 || pipe(gate) < 0)
		errx(EXIT_FAILURE, "see the top of the source for how to use this");
	program = argv[1];
	fails_allocations = strcmp(argv[2], "allocation") == 0;
	left = strtol(argv[3], NULL, 10);
	pid_t first = fork();
	if (!first)
		close(gate[1]);
	if (!first && read(gate[0], &status, 1) == 0)
		execv(argv[4], argv + 4);
	if (first <= 0 ||
	    ptrace(PTRACE_SEIZE, first, 0,
		   (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			  PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL)) < 0)
		err(EXIT_FAILURE, "%s", argv[4]);
	close(gate[1]);
	/* It ends only when every process that CMD has started has. */
	for (pid_t task; (task = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			long signal = see_stop(task, status);

			ptrace(has_guest_run || (left <= 0 && !victim) ? PTRACE_CONT
								       : PTRACE_SYSCALL,
			       task, 0, signal);
		} else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
			warnx("process %d has crashed with signal %d", task, WTERMSIG(status));
		} else if (task == first) {
			result = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
		}
	}
	return result;
}
