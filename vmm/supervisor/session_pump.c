#include "session_pump.h"

#include "session_reader.h"

#define EVENTS_PER_TURN 64

/* Returns false if there is no more to read now. */
static bool receive(struct sandbox *sandbox)
{
	static struct session_event event;
	struct session *session = &sandbox->tasks.session;
	struct error err;
	enum jail_event found = jail_receive(&session->jail, &event, &err);

	if (found == JAIL_MESSAGE &&
	    session_reader_accept(sandbox, &event, session->jail.message_bytes, &err) < 0)
		/* Malformed saved state can make a correct session send bad fields. */
		found = sandbox->tasks.is_loading ? JAIL_EXITED : JAIL_MISBEHAVED;
	if (found >= 0)
		return found != JAIL_NOTHING;
	if (found == JAIL_VIOLATION || found == JAIL_MISBEHAVED)
		events_record_violation(&sandbox->events, "session", err.text);
	/* Once it has read the guest, its own words must not pass for ours. */
	bool could_not_start = found == JAIL_FAILED && !session->jail.is_sealed;
	if (found == JAIL_FAILED && !could_not_start)
		error_prefix(&err, "the session failed: ");
	session_fail(session, could_not_start ? VMM_ERROR_HOST : VMM_ERROR_INTERNAL, err.text);
	return false;
}

void session_pump(struct sandbox *sandbox)
{
	struct tasks *tasks = &sandbox->tasks;
	struct session *session = &tasks->session;

	for (int count = 0; count < EVENTS_PER_TURN && receive(sandbox); count++)
		continue;
	if (session->unanswered && clock_now_ns() >= session->answer_deadline_ns)
		session_time_out(session);
	if (!session->failure.known)
		return;
	struct outcome failure = session->failure;
	session->failure.known = false;
	/* In that case, tasks_load() gives its caller the error. */
	if (tasks->is_loading)
		return;
	if (sandbox->guest && failure.value == VMM_ERROR_INTERNAL)
		error_prefix(&failure.why, "the sandbox was ended because ");
	FOR_EACH_IN (task, tasks)
		task_lose_streams(task, &failure);
	clients_lose_attachments(&sandbox->clients, &failure);
	if (sandbox->guest)
		guest_lose_session(sandbox->guest, &failure);
}

void session_pump_to_end(struct sandbox *sandbox)
{
	static struct pollset set;
	struct tasks *tasks = &sandbox->tasks;

	tasks_pump(tasks);
	/* A task whose reader has stalled still has output that is not in the log. */
	if (tasks_count_unfinished(tasks) && !tasks->is_loading)
		session_send(&tasks->session, SESSION_PAUSE, 0, true);
	else
		session_end(&tasks->session);
	while (!session_has_answered(&tasks->session)) {
		pollset_clear(&set);
		session_watch(&tasks->session, &set);
		pollset_wait(&set);
		session_pump(sandbox);
	}
	tasks_pump(tasks);
	session_end(&tasks->session);
}
