#include "program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "part.h"
#include "status.h"
#include "text.h"

int program_find(const char *relative, char path[PATH_MAX], struct error *err)
{
	ssize_t size = readlink("/proc/self/exe", path, PATH_MAX - 1);
	char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;

	if (!slash)
		return fail_errno(err, "cannot find vmm's own files through /proc/self/exe");
	slash[1] = '\0';
	if (!text_append(path, PATH_MAX, "%s", relative))
		return fail(err, "the path of vmm's own directory is too long");
	return part_require(relative, path, err);
}

static struct {
	const char *name;
	int fd;
} kept[8];
static size_t kept_count;

static int find_kept(const char *name)
{
	for (size_t i = 0; i < kept_count; i++)
		if (strcmp(kept[i].name, name) == 0)
			return kept[i].fd;
	return -1;
}

int program_copy_kept(const char *name)
{
	int fd = find_kept(name);

	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int program_open(const char *name, char path[PATH_MAX], struct error *err)
{
	if (program_find(name, path, err) < 0)
		return -1;
	int fd = program_copy_kept(name);
	if (fd < 0 && access(path, X_OK) == 0)
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "cannot start %s", path) : fd;
}

int program_keep(const char *name, struct error *err)
{
	char path[PATH_MAX];

	if (find_kept(name) >= 0)
		return 0;
	if (kept_count == ARRAY_LEN(kept))
		return fail(err, "cannot keep %s, since too many programs are kept", name);
	int fd = program_open(name, path, err);
	if (fd < 0)
		return -1;
	kept[kept_count].name = name;
	kept[kept_count++].fd = fd;
	return 0;
}

/* Returns an errno, or 0. The caller closes the COPIES, which no dup2() can overwrite too early. */
static int plan_fds(const struct program *program, posix_spawn_file_actions_t *actions, int *copies)
{
	int count = MAX(program->fd_count, STDERR_FILENO + 1), result = 0;

	for (int fd = 0; fd < count && !result; fd++) {
		int source = fd < program->fd_count ? program->fds[fd] : -1;

		if (source >= 0 && source < fd &&
		    (source = copies[fd] = fcntl(source, F_DUPFD_CLOEXEC, count)) < 0)
			return errno;
		result = source < 0 ? posix_spawn_file_actions_addopen(actions, fd, "/dev/null",
								       O_RDWR, 0)
				    : posix_spawn_file_actions_adddup2(actions, source, fd);
	}
	return result ?: posix_spawn_file_actions_addclosefrom_np(actions, count);
}

/* A program in our session still ignores what our user has asked to ignore, as nohup does. */
static void plan_signals(const struct program *program, posix_spawnattr_t *attributes)
{
	sigset_t signals;

	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	if (program->has_own_session)
		sigfillset(&signals);
	posix_spawnattr_setsigdefault(attributes, &signals);
	posix_spawnattr_setflags(attributes,
				 POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
					 (program->has_own_session ? POSIX_SPAWN_SETSID : 0));
}

static int spawn(const struct program *program, pid_t *pid)
{
	int copies[PROGRAM_MAX_FDS] = { -1, -1, -1, -1 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	plan_signals(program, &attributes);
	int result = plan_fds(program, &actions, copies)
			     ?: (program->path ? posix_spawn : posix_spawnp)(
					pid, program->path ?: program->arguments[0], &actions,
					&attributes, (char *const *)program->arguments,
					(char *const *)program->environment ?: environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	FOR_EACH (copy, copies)
		fd_close(copy);
	int pidfd = result ? -1 : pidfd_open(*pid, 0);
	if (pidfd >= 0)
		return pidfd;
	int cause = result ?: errno;
	if (!result && cause != ESRCH && kill(*pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
	errno = cause;
	return -1;
}

int program_start(const struct program *program)
{
	return spawn(program, &(pid_t){ 0 });
}

siginfo_t program_reap(int *pidfd)
{
	siginfo_t status = { 0 };

	if (*pidfd >= 0)
		TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)*pidfd, &status, WEXITED));
	fd_close(pidfd);
	return status;
}

int program_run(const struct program *program, uint64_t timeout_ms)
{
	pid_t pid;
	struct pollfd ended = { .fd = spawn(program, &pid), .events = POLLIN };

	if (ended.fd < 0)
		return -1;
	bool is_late = timeout_ms &&
		       TEMP_FAILURE_RETRY(poll(&ended, 1, (int)MIN(timeout_ms, INT_MAX))) == 0;
	if (is_late)
		kill(program->has_own_session ? -pid : pid, SIGKILL);
	siginfo_t status = program_reap(&ended.fd);
	if (is_late)
		errno = ETIMEDOUT;
	if (is_late || !status.si_pid)
		return -1;
	return status.si_status + (status.si_code == CLD_EXITED ? 0 : STATUS_SIGNAL_BASE);
}
