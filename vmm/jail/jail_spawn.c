/* Starts a program in new namespaces, or in as many of them as the host allows. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "jail_private.h"
#include "program.h"
#include "text.h"

/* The child makes its own mount namespace. See jail_isolate(). */
static const unsigned long clone_flags[JAIL_LAYER_COUNT] = {
	[JAIL_USER_NAMESPACE] = CLONE_NEWUSER,	 [JAIL_PID_NAMESPACE] = CLONE_NEWPID,
	[JAIL_NETWORK_NAMESPACE] = CLONE_NEWNET, [JAIL_IPC_NAMESPACE] = CLONE_NEWIPC,
	[JAIL_UTS_NAMESPACE] = CLONE_NEWUTS,
};

/* Returns as fork() does. It avoids clone3(), which container runtimes commonly refuse. */
static pid_t clone_into(unsigned long namespaces, int *pidfd)
{
	return (pid_t)syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, NULL, pidfd, NULL, 0);
}

/* Finds out, one by one, which of the namespaces the host allows. */
static unsigned long allowed_namespaces(unsigned long wanted)
{
	unsigned long allowed = 0;

	FOR_EACH (flag, clone_flags) {
		AUTO_CLOSE int pidfd = -1;

		if (!(wanted & *flag))
			continue;
		pid_t pid = clone_into(allowed | *flag, &pidfd);
		if (pid == 0)
			_exit(0);
		if (pid > 0 && waitpid(pid, NULL, 0) == pid)
			allowed |= *flag;
	}
	return allowed;
}

static int write_proc(pid_t pid, const char *name, const char *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_write_text(path, text);
}

/* The child is root inside, so that it keeps the capabilities to build its jail across exec. */
static int write_map(pid_t pid, const char *name, unsigned id, bool with_nobody)
{
	char map[64] = "";

	text_append(map, sizeof(map), "0 %u 1\n", id);
	if (with_nobody && id != JAIL_NOBODY)
		text_append(map, sizeof(map), "%u %u 1\n", JAIL_NOBODY, JAIL_NOBODY);
	return write_proc(pid, name, map);
}

static int map_ids(pid_t pid)
{
	if (geteuid() == 0 && write_map(pid, "gid_map", getegid(), true) == 0)
		return write_map(pid, "uid_map", 0, true);
	if (write_proc(pid, "setgroups", "deny") < 0 ||
	    write_map(pid, "gid_map", getegid(), false) < 0)
		return -1;
	return write_map(pid, "uid_map", geteuid(), false);
}

/* The parent may have other threads, so only async-signal-safe functions may be called here. */
static _Noreturn void exec_child(const char *path, int program, int control)
{
	const int program_fd = JAIL_CONTROL_FD + 1;
	sigset_t none;
	char go;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* The parent writes a byte once it has mapped our ids. If it has died, the read fails. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && read(control, &go, 1) == 1 && setsid() >= 0 &&
	    chdir("/") == 0 && (program = fcntl(program, F_DUPFD, program_fd + 1)) >= 0 &&
	    dup2(control, JAIL_CONTROL_FD) >= 0 && fcntl(JAIL_CONTROL_FD, F_SETFD, 0) == 0 &&
	    dup3(program, program_fd, O_CLOEXEC) >= 0) {
		closefrom(program_fd + 1);
		execveat(program_fd, "", (char *[]){ (char *)path, NULL }, (char *[]){ NULL },
			 AT_EMPTY_PATH);
	}
	_exit(127);
}

static int start(const char *path, int program, unsigned long namespaces,
		 struct jail_process *process)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	AUTO_CLOSE int ours = ends[0], theirs = ends[1], pidfd = -1;
	pid_t pid = clone_into(namespaces, &pidfd);
	if (pid < 0)
		return -1;
	if (pid == 0) {
		fd_close(&ours);
		exec_child(path, program, theirs);
	}
	if ((namespaces & CLONE_NEWUSER && map_ids(pid) < 0) || write(ours, "", 1) < 0 ||
	    fd_set_nonblocking(ours) < 0) {
		int cause = errno;

		pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
		waitpid(pid, NULL, 0);
		errno = cause;
		return -1;
	}
	*process = (struct jail_process){ pid, fd_take(&pidfd), fd_take(&ours), 0 };
	return 0;
}

int jail_spawn(const char *name, struct jail_process *process, struct error *err)
{
	char path[PATH_MAX];
	AUTO_CLOSE int program = program_open(name, path, err);
	unsigned long all = 0;
	struct stat file;

	if (program < 0)
		return -1;
	if (geteuid() == 0 && fstat(program, &file) == 0 && file.st_uid &&
	    !(file.st_mode & S_IXOTH))
		return fail(err,
			    "cannot start %s: a jail has none of root's rights to another user's "
			    "files; use chmod -R o+rX on its folder",
			    path);
	FOR_EACH (flag, clone_flags)
		all |= *flag;
	unsigned long namespaces = all;
	int result = start(path, program, namespaces, process);
	if (result < 0)
		result = start(path, program, namespaces = allowed_namespaces(all), process);
	/* A security module may grant a user namespace and then refuse to map ids into it. */
	if (result < 0)
		result = start(path, program,
			       namespaces = allowed_namespaces(all & ~(unsigned long)CLONE_NEWUSER),
			       process);
	if (result < 0)
		return fail_errno(err, "cannot start %s", path);

	for (int layer = 0; layer < JAIL_LAYER_COUNT; layer++)
		if (namespaces & clone_flags[layer])
			process->layers |= BIT(layer);
	return 0;
}
