#include "session.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "message.h"
#include "program.h"
#include "text.h"

#define SUPERVISOR "vmm-supervisor"

const char *vmm_version(void)
{
	return VMM_VERSION;
}

int session_fail(struct vmm_error *error, enum vmm_error_code code, const char *text)
{
	if (error) {
		*error = (struct vmm_error){ .code = code };
		text_append_escaped(error->message, sizeof(error->message), text, strlen(text));
	}
	return -1;
}

static int find_supervisor(char path[PATH_MAX], struct error *err)
{
	const char *directory = secure_getenv("VMM_LIBEXEC");

	if (!directory || !directory[0])
		return program_find("libexec/" SUPERVISOR, path, err);
	snprintf(path, PATH_MAX, "%s/" SUPERVISOR, directory);
	return 0;
}

/* In a session of its own, so that Ctrl-C reaches only the caller, who decides what it means. */
static int spawn(char *path, int socket, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	int result = posix_spawn_file_actions_adddup2(&actions, socket, SUPERVISOR_CLIENT_FD);
	for (int fd = 0; fd < SUPERVISOR_CLIENT_FD && !result; fd++)
		result = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	if (!result)
		result = posix_spawn_file_actions_addclosefrom_np(&actions,
								  SUPERVISOR_CLIENT_FD + 1);
	if (!result)
		result = posix_spawn(pid, path, &actions, &attributes, (char *[]){ path, NULL },
				     environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = result;
	return result ? -1 : 0;
}

static int start(struct session *session, struct error *err)
{
	char path[PATH_MAX];
	int ends[2];
	pid_t pid;

	if (find_supervisor(path, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	session->socket = ends[0];
	if (spawn(path, theirs, &pid) < 0)
		return fail_errno(err, "cannot start %s", path);
	/* It waits for its first order, so the number is still its own. */
	session->pidfd = pidfd_open(pid, 0);
	return session->pidfd < 0 ? fail_errno(err, "cannot follow the supervisor") : 0;
}

int session_open(struct session *session, enum order_kind kind, const int *fds, size_t fd_count,
		 struct vmm_error *error)
{
	struct order order = { .kind = kind };
	struct error err;

	session->socket = session->pidfd = -1;
	if (start(session, &err) < 0)
		return session_fail(error, VMM_ERROR_HOST, err.text);
	/* If it has died, the next receive will say how. */
	if (message_send(session->socket, &order, sizeof(order), fds, fd_count) == 0 ||
	    errno == EPIPE)
		return 0;
	error_set(&err, errno, "cannot reach the supervisor");
	return session_fail(error, VMM_ERROR_HOST, err.text);
}

siginfo_t session_end(struct session *session)
{
	siginfo_t status = { 0 };

	shutdown(session->socket, SHUT_RDWR);
	if (session->pidfd >= 0)
		TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)session->pidfd, &status, WEXITED));
	fd_close(&session->pidfd);
	return status;
}

int session_receive(struct session *session, struct vmm_error *error)
{
	struct report *report = &session->report;
	char text[80] = "the supervisor ended without a word";

	if (message_receive(session->socket, report, sizeof(*report), NULL, 0) > 0) {
		if (report->kind != REPORT_ERROR)
			return 0;
		return session_fail(error, (enum vmm_error_code)report->value, report->text);
	}
	siginfo_t status = session_end(session);
	if (status.si_code == CLD_KILLED || status.si_code == CLD_DUMPED)
		snprintf(text, sizeof(text), "the supervisor was killed by signal %d",
			 status.si_status);
	return session_fail(error, VMM_ERROR_INTERNAL, text);
}

void session_close(struct session *session)
{
	session_end(session);
	fd_close(&session->socket);
}
