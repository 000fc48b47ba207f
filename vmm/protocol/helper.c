#include "helper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "program.h"
#include "reply.h"
#include "status.h"

/* In a session of its own, so that Ctrl-C reaches only the caller, who decides what it means. */
static int spawn(const char *path, int socket, pid_t *pid)
{
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	int result = posix_spawn_file_actions_adddup2(&actions, socket, HELPER_CLIENT_FD);
	for (int fd = 0; fd < HELPER_CLIENT_FD && !result; fd++)
		result = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	if (!result)
		result = posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_CLIENT_FD + 1);
	if (!result)
		result = program_spawn_apart(pid, path, &actions, (char *[]){ (char *)path, NULL },
					     environ);
	posix_spawn_file_actions_destroy(&actions);
	errno = result;
	return result ? -1 : 0;
}

int helper_start(struct helper *helper, const char *path, struct request request, struct error *err)
{
	int ends[2];
	pid_t pid;

	*helper = HELPER_NONE;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	helper->socket = ends[0];
	if (spawn(path, theirs, &pid) < 0)
		return fail_errno(err, "cannot start %s", path);
	/* It waits for its request, so the number is still its own. */
	helper->pidfd = pidfd_open(pid, 0);
	if (helper->pidfd >= 0)
		return request_send(helper->socket, request, err);
	error_set(err, errno, "cannot follow %s", path);
	shutdown(helper->socket, SHUT_RDWR);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return -1;
}

siginfo_t helper_reap(struct helper *helper)
{
	siginfo_t status = { 0 };

	if (helper->pidfd >= 0)
		TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)helper->pidfd, &status, WEXITED));
	fd_close(&helper->pidfd);
	return status;
}

void helper_close(struct helper *helper)
{
	/* A child that the caller has forked may hold a copy of the socket. */
	if (helper->socket >= 0)
		shutdown(helper->socket, SHUT_RDWR);
	fd_close(&helper->socket);
	helper_reap(helper);
}

struct request helper_begin(const struct request_type *const *types)
{
	struct request request;
	struct error err;
	int result = request_receive(HELPER_CLIENT_FD, types, &request, &err);

	if (result == 0)
		fprintf(stderr, "%s: only libvmm starts this program\n",
			program_invocation_short_name);
	if (result < 0)
		reply_result(HELPER_CLIENT_FD, result, &err);
	if (result <= 0)
		exit(STATUS_FAILED);
	fcntl(HELPER_CLIENT_FD, F_SETFD, FD_CLOEXEC);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return request;
}

static void (*last_words)(void);

/* The caller sends nothing more, so if there is anything to read it is the end. */
static void hear_signal(int number)
{
	int saved = errno;

	if (number != SIGIO ||
	    poll(&(struct pollfd){ .fd = HELPER_CLIENT_FD, .events = POLLIN }, 1, 0) > 0) {
		if (last_words)
			last_words();
		_exit(STATUS_FAILED);
	}
	errno = saved;
}

void helper_follow_caller(void (*clean_up)(void))
{
	static const int signals[] = { SIGIO, SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = hear_signal, .sa_flags = SA_RESTART };

	last_words = clean_up;
	FOR_EACH (number, signals)
		sigaction(*number, &action, NULL);
	if (fcntl(HELPER_CLIENT_FD, F_SETOWN, getpid()) < 0 ||
	    fcntl(HELPER_CLIENT_FD, F_SETFL, O_ASYNC) < 0)
		exit(STATUS_FAILED);
	hear_signal(SIGIO);
}

void helper_hold_signals(int how)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(how, &all, NULL);
}
