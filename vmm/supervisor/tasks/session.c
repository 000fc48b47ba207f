#include "session.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "clock.h"
#include "fd.h"

static const struct jail_program program = { SESSION_EXECUTABLE, "the session",
					     sizeof(struct session_event),
					     .min_message_bytes = SESSION_EVENT_HEADER_BYTES };

int session_start(struct session *session, struct error *err)
{
	struct jail *jail = &session->jail;

	if (jail->is_running || session->failure.known ||
	    (jail_start(jail, &program, err) == 0 &&
	     jail_configure(jail, session->config->jail != VMM_JAIL_BEST, NULL, 0, NULL, 0, err) ==
		     0))
		return 0;
	jail_end(jail);
	return -1;
}

void session_end(struct session *session)
{
	jail_end(&session->jail);
	session->unanswered = 0;
}

void session_fail(struct session *session, enum vmm_error_code code, const char *why)
{
	session_end(session);
	outcome_settle(&session->failure, outcome_of(REPLY_ERROR, (int)code, why));
	session->refusal = session->failure.why;
}

void session_time_out(struct session *session)
{
	session_fail(session, VMM_ERROR_INTERNAL, "the session did not answer in time");
}

static bool is_answered(uint32_t kind)
{
	return kind == SESSION_END_GUEST || kind == SESSION_PAUSE || kind == SESSION_SAVE ||
	       kind == SESSION_LOAD;
}

void session_send_fds(struct session *session, struct session_request request, const int *fds,
		      size_t fd_count)
{
	if (is_answered(request.kind) && session->jail.is_running && !session->unanswered++)
		session->answer_deadline_ns = clock_after_ms(SESSION_TIMEOUT_MS);
	jail_send(&session->jail, &request, sizeof(request), fds, fd_count);
}

static int make_file(void)
{
	return memfd_create("vmm", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

/* Otherwise a session could keep each file that it gets, and fill the host's memory with them. */
void session_seal(int file)
{
	if (file >= 0)
		fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
}

int session_make_input(const void *data, size_t size, struct error *err)
{
	AUTO_CLOSE int file = make_file();

	if (file < 0 || fd_write_all(file, data, size) < 0)
		return fail_errno(err, "cannot make a file in memory");
	session_seal(file);
	return fd_take(&file);
}

int session_make_output(int *copy, struct error *err)
{
	AUTO_CLOSE int file = make_file();

	*copy = file < 0 ? -1 : fcntl(file, F_DUPFD_CLOEXEC, 0);
	return *copy < 0 ? fail_errno(err, "cannot make a file in memory") : fd_take(&file);
}

void session_watch(struct session *session, struct pollset *set)
{
	jail_poll(&session->jail, set);
	if (session->unanswered)
		pollset_add_deadline(set, session->answer_deadline_ns);
	if (session->failure.known)
		pollset_add_deadline(set, 0);
}
