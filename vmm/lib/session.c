#include "session.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "report.h"
#include "unix_socket.h"

#define ACCEPT_PATIENCE_MS 30000
#define EXIT_PATIENCE_MS 10000
#define LONGEST_PAUSE_MS 100
#define MAX_ANSWER_BYTES MIB

void session_init(struct session *session, struct api_listener listener)
{
	session->helper = HELPER_NONE;
	session->role = "the supervisor";
	session->listener = listener;
	session->attached = -1;
}

int session_spawn(struct session *session, const char *helper, const struct request *request,
		  const int *fds, struct error *err)
{
	char path[PATH_MAX];

	if (locate_helper(helper, path, err) < 0)
		return -1;
	return helper_start(&session->helper, path, request, fds, err);
}

static bool await_input(int fd, uint64_t deadline_ns)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	for (uint64_t now_ns; (now_ns = clock_now_ns()) < deadline_ns;)
		if (poll(&wanted, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1) > 0)
			return true;
	return false;
}

static void warn(const struct session *session, const char *message)
{
	if (session->listener.warn)
		session->listener.warn(session->listener.context, message);
}

/* Returns 1 with a report, 0 if the peer has gone, or -1. */
static int receive(struct session *session, struct error *err)
{
	struct report *report = &session->report;

	do {
		fd_close(&session->attached);
		if (message_receive(session->helper.socket, report, sizeof(*report),
				    &session->attached, 1) <= 0)
			return 0;
		if (report->kind == REPORT_WARNING || report->kind == REPORT_OOM_KILLS ||
		    report->kind == REPORT_REFUSED_FORKS)
			warn(session, report->text);
	} while (report->kind == REPORT_WARNING);
	/* A supervisor that turns us away leaves nothing behind, and so not itself either. */
	if ((report->kind == REPORT_ERROR || report->kind == REPORT_ELSEWHERE) &&
	    session->attached >= 0)
		await_input(session->attached, clock_after_ms(EXIT_PATIENCE_MS));
	return report->kind == REPORT_ERROR ? fail_as(err, (int)report->value, "%s", report->text)
					    : 1;
}

int session_receive(struct session *session, struct error *err)
{
	int result = receive(session, err);

	if (result)
		return MIN(result, 0);
	siginfo_t status = helper_reap(&session->helper);
	if (status.si_code == CLD_KILLED || status.si_code == CLD_DUMPED)
		return fail_as(err, VMM_ERROR_INTERNAL, "%s was killed by signal %d", session->role,
			       status.si_status);
	return fail_as(err, VMM_ERROR_INTERNAL, "%s has died; see vmm ls", session->role);
}

/* Returns 1 once the request is on its way, or 0 to try again. */
static int deliver(struct session *session, int sandboxes, const struct request *request,
		   const int *fds, struct error *err)
{
	AUTO_CLOSE int directory = record_open_directory(sandboxes, request->config.name, err);
	struct sockaddr_un address;

	if (directory < 0)
		return -1;
	unix_address_at(&address, directory, RECORD_SOCKET);
	int socket = session->helper.socket =
		unix_connect(&address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (socket < 0 && (errno == ENOENT || errno == ECONNREFUSED))
		return session_spawn(session, HELPER_SUPERVISOR, request, fds, err) < 0 ? -1 : 1;
	if (socket < 0 || fcntl(socket, F_SETFL, 0) < 0)
		return errno == EAGAIN ? 0
				       : fail_errno(err, "cannot reach the supervisor of %s",
						    request->config.name);
	if (request_send(socket, request, fds, err) == 0)
		return 1;
	return errno == EPIPE || errno == ECONNRESET ? 0 : -1;
}

/* Likewise, once it has been accepted. One that we did not start may have been on its way out. */
static int await_acceptance(struct session *session, uint64_t deadline_ns, struct error *err)
{
	if (!await_input(session->helper.socket, deadline_ns))
		return 0;
	if (session->helper.pidfd < 0)
		return receive(session, err);
	return session_receive(session, err) < 0 ? -1 : session->report.kind == REPORT_ACCEPTED;
}

int session_reach(struct session *session, const struct request *request, const int *fds,
		  struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(ACCEPT_PATIENCE_MS);
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, err);

	if (sandboxes < 0)
		return -1;
	for (int pause_ms = 1; clock_now_ns() < deadline_ns;
	     pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
		int result = deliver(session, sandboxes, request, fds, err);

		if (result > 0)
			result = await_acceptance(session, deadline_ns, err);
		/* A new supervisor's first process has left by now. */
		if (result > 0)
			helper_reap(&session->helper);
		if (result)
			return MIN(result, 0);
		helper_close(&session->helper);
		poll(NULL, 0, pause_ms);
	}
	return fail_as(err, VMM_ERROR_INTERNAL,
		       "the supervisor of %s does not answer; vmm inspect gives its process id",
		       request->config.name);
}

static void warn_of_console(const struct session *session)
{
	char message[512];

	for (const char *line = session->report.text; *line; line += strcspn(line, "\n") + 1) {
		snprintf(message, sizeof(message), "console: %.*s", (int)strcspn(line, "\n"), line);
		warn(session, message);
	}
}

int session_finish(struct session *session, struct error *err)
{
	const struct report *report = &session->report;

	do {
		if (session_receive(session, err) < 0)
			return -1;
		if (report->kind == REPORT_CONSOLE)
			warn_of_console(session);
	} while (!report_is_last(report));
	return report->kind == REPORT_EXIT ? 0 : fail_as(err, VMM_ERROR_STATE, "%s", report->text);
}

int session_ask(struct session *session, const struct request *request, struct error *err)
{
	if (session_reach(session, request, NULL, err) < 0 || session_finish(session, err) < 0)
		return -1;
	/* A supervisor that has removed its sandbox sends its own pidfd. A file is always ready. */
	if (session->attached >= 0 &&
	    !await_input(session->attached, clock_after_ms(EXIT_PATIENCE_MS)))
		return fail_as(err, VMM_ERROR_INTERNAL, "the supervisor of %s has not exited",
			       request->config.name);
	return 0;
}

char *session_read_answer(struct session *session, size_t *size, struct error *err)
{
	char *text = fd_read_all(session->attached, MAX_ANSWER_BYTES, size);

	if (!text)
		error_set(err, errno, "cannot read the supervisor's answer");
	return text;
}

void session_close(struct session *session)
{
	helper_close(&session->helper);
	fd_close(&session->attached);
}
