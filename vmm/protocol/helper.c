#include "helper.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "program.h"
#include "reply.h"
#include "status.h"

int helper_start(struct helper *helper, const char *name, struct request request, struct error *err)
{
	char beside[PATH_MAX];
	const char *path = strchr(name, '/') ? name : beside;
	int ends[2];

	*helper = HELPER_NONE;
	if (path == beside && program_find(name, beside, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	helper->socket = ends[0];
	/* Ctrl-C reaches only the caller, who decides what it means. */
	helper->pidfd = program_start(&(struct program){
		(const char *[]){ path, NULL }, .fds = { -1, -1, -1, [HELPER_CLIENT_FD] = theirs },
		.fd_count = HELPER_CLIENT_FD + 1, .has_own_session = true });
	return helper->pidfd < 0 ? fail_errno(err, "cannot start %s", path)
				 : request_send(helper->socket, request, err);
}

siginfo_t helper_reap(struct helper *helper)
{
	return program_reap(&helper->pidfd);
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

static void (*clean_up_at_end)(void);

/* The caller sends nothing after its request, so a readable socket means that it has hung up. */
static void handle_signal(int number)
{
	int saved = errno;

	if (number != SIGIO ||
	    poll(&(struct pollfd){ .fd = HELPER_CLIENT_FD, .events = POLLIN }, 1, 0) > 0) {
		if (clean_up_at_end)
			clean_up_at_end();
		/* A program that we have started, such as a credential helper, ends too. */
		signal(SIGTERM, SIG_IGN);
		kill(-getpid(), SIGTERM);
		_exit(STATUS_FAILED);
	}
	errno = saved;
}

void helper_follow_caller(void (*clean_up)(void))
{
	static const int signals[] = { SIGIO, SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = handle_signal, .sa_flags = SA_RESTART };

	clean_up_at_end = clean_up;
	FOR_EACH (number, signals)
		sigaction(*number, &action, NULL);
	if (fcntl(HELPER_CLIENT_FD, F_SETOWN, getpid()) < 0 ||
	    fcntl(HELPER_CLIENT_FD, F_SETFL, O_ASYNC) < 0)
		exit(STATUS_FAILED);
	handle_signal(SIGIO);
}

void helper_hold_signals(int how)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(how, &all, NULL);
}
