#include "shim.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "fd.h"
#include "message.h"
#include "pumps.h"
#include "terminal.h"
#include "unix_socket.h"

static sigset_t all_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGPIPE);
	return all;
}

pid_t shim_fork(int *reply, struct error *err)
{
	const sigset_t all = all_signals();
	sigset_t before;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	sigprocmask(SIG_BLOCK, &all, &before);
	pid_t pid = fork();
	AUTO_CLOSE int parents = ends[0];
	if (pid == 0) {
		*reply = ends[1];
		setsid();
		return 0;
	}
	fd_close(&ends[1]);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (pid < 0)
		return fail_errno(err, "cannot start a process");
	if (message_receive(parents, err, sizeof(*err), NULL, 0) != sizeof(*err))
		error_set(err, 0, "the container's process was killed as it was being made");
	if (!err->text[0])
		return pid;
	waitpid(pid, NULL, 0);
	return -1;
}

void shim_reply(int reply, const struct error *failure)
{
	if (message_send(reply, failure ?: &(struct error){ 0 }, sizeof(*failure), NULL, 0) < 0 ||
	    failure)
		_exit(EXIT_FAILURE);
	close(reply);
}

int shim_catch_signals(struct error *err)
{
	const sigset_t all = all_signals();
	int fd = signalfd(-1, &all, SFD_CLOEXEC);

	return fd < 0 ? fail_errno(err, "cannot wait for signals") : fd;
}

int shim_read_signal(int signals, struct vmm_task *task)
{
	struct signalfd_siginfo signal;

	if (read(signals, &signal, sizeof(signal)) != sizeof(signal) || signal.ssi_signo == SIGCHLD)
		return 0;
	if (signal.ssi_signo != SIGWINCH)
		return (int)signal.ssi_signo;
	struct winsize size = terminal_size();
	if (task)
		vmm_task_resize(task, size.ws_row, size.ws_col);
	return 0;
}

static int send_master(int master, const char *path, struct error *err)
{
	AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
	AUTO_CLOSE int manager = place < 0 ? -1 : unix_connect(&address, SOCK_STREAM);
	if (manager < 0 || message_send(manager, "/dev/ptmx", strlen("/dev/ptmx"), &master, 1) < 0)
		return fail_errno(err, "cannot use --console-socket %s", path);
	return 0;
}

/*
 * The terminal is raw, since the guest has its own. It becomes our controlling terminal, so that we
 * get SIGWINCH.
 */
int shim_open_terminal(const struct process *process, const char *console_socket, bool is_detached,
		       struct error *err)
{
	const struct winsize size = { .ws_row = (uint16_t)process->command.rows,
				      .ws_col = (uint16_t)process->command.columns };
	struct termios modes;

	if (process->has_terminal ? !console_socket && is_detached : console_socket != NULL)
		return fail(err, "process.terminal and --console-socket must be given together");
	if (!console_socket) {
		if (process->has_terminal)
			terminal_make_raw();
		return 0;
	}
	AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	AUTO_CLOSE int slave = master < 0 || unlockpt(master) < 0
				       ? -1
				       : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (slave < 0 || tcgetattr(slave, &modes) < 0)
		return fail_errno(err, "cannot make a terminal");
	cfmakeraw(&modes);
	if (tcsetattr(slave, TCSANOW, &modes) < 0 || ioctl(slave, TIOCSWINSZ, &size) < 0 ||
	    ioctl(slave, TIOCSCTTY, 0) < 0)
		return fail_errno(err, "cannot set up a terminal");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(slave, fd);
	return send_master(master, console_socket, err);
}

int shim_start(struct vmm_sandbox *sandbox, struct process *process, struct vmm_task **task,
	       struct error *err)
{
	struct winsize size = process->has_terminal ? terminal_size() : (struct winsize){ 0 };

	process->command.rows = size.ws_row;
	process->command.columns = size.ws_col;
	return LIBVMM(err, vmm_exec, sandbox, &process->command, task)
		       ?: pumps_start(*task, PUMPS_INPUT_DATA, NULL, err);
}

int shim_finish(struct vmm_task *task, uint64_t deadline_ns)
{
	struct vmm_result result = { .size = sizeof(result) };
	struct error err;
	bool has_lost_guest = vmm_task_wait(task, &result, NULL) < 0;

	if (pumps_finish(deadline_ns, &err) < 0)
		log_warning(NULL, err.text);
	else if (result.reason[0])
		say("%s", result.reason);
	terminal_restore();
	/* With runc too, a process whose container has gone ends by SIGKILL. */
	return has_lost_guest ? STATUS_SIGNAL_BASE + SIGKILL : result.status;
}

int shim_write_pid(const char *path, pid_t pid, struct error *err)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	return path ? state_write_file(AT_FDCWD, path, text, err) : 0;
}

int shim_await(pid_t pid)
{
	const sigset_t all = all_signals();
	int status = 0;

	sigprocmask(SIG_BLOCK, &all, NULL);
	while (waitpid(pid, &status, WNOHANG) == 0) {
		int number = sigwaitinfo(&all, NULL);

		if (number > 0 && number != SIGCHLD)
			kill(pid, number);
	}
	return status_from_wait(status);
}
