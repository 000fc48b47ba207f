#include "session_pair.h"

#include <assert.h>
#include <sys/socket.h>

#include "fd.h"
#include "message.h"
#include "notify.h"
#include "saved_tasks.h"

struct session_pair pair;

static struct tasks *const tasks = &pair.sandbox.tasks;
static struct agent *const agent = &pair.guest.agent;

void notify(enum session_event_kind kind, uint32_t id, const void *body, size_t size)
{
	static struct session_event event;
	struct error err;

	event.kind = kind;
	event.id = id;
	if (size)
		memcpy((char *)&event + SESSION_EVENT_HEADER_BYTES, body, size);
	if (!tasks->session.jail.is_running ||
	    session_reader_accept(&pair.sandbox, &event, SESSION_EVENT_HEADER_BYTES + size, &err) ==
		    0)
		return;
	/* No guest can make a sound session send what is refused, but a saved state can. */
	assert(tasks->is_loading);
	session_fail(&tasks->session, VMM_ERROR_INTERNAL, err.text);
}

static void deliver_requests(void)
{
	struct session_request request;
	int fds[SESSION_MAX_FDS];
	struct error err;

	while (message_receive(pair.requests, &request, sizeof(request), fds, ARRAY_LEN(fds)) > 0)
		assert(session_loop_handle(&pair.session, &request, fds, &err) == 0);
}

static void set_up(void)
{
	struct error err;

	pair.sandbox.events.log.fd = pair.requests = pair.console = -1;
	pair.sandbox.record.config.agent_timeout_ms = VMM_UNLIMITED;
	pair.sandbox.guest = &pair.guest;
	tasks->events = &pair.sandbox.events;
	names_init(&pair.sandbox.network.names);
	assert(session_loop_open(&pair.session, &err) == 0);
}

void pair_begin(void)
{
	static const struct jail_program program = { .title = "the session" };
	struct task_table *table = &pair.session.tasks;
	struct error err;
	int ends[2];

	if (!tasks->events)
		set_up();
	session_end(&tasks->session);
	console_close(&pair.session.console);
	while (table->count)
		task_table_drop(table, table->items[0]);
	pair.session.is_paused = tasks->session.failure.known = tasks->can_send = false;
	fd_close(&pair.requests);
	fd_close(&pair.console);

	assert(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
	tasks->session.jail = (struct jail){ &program, .is_running = true, .pidfd = -1,
					     .control = ends[0], .listener = -1 };
	pair.requests = ends[1];
	assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	pair.console = ends[1];
	*agent = (struct agent){ 0 };
	agent_init(agent, tasks, &pair.sandbox.record.config);
	assert(agent_begin(agent, true, (int[]){ ends[0], -1, -1 }, &err) == 0);
	deliver_requests();
}

static void pump_session(uint64_t deadline_ns)
{
	static struct pollset set;

	tasks_pump(tasks);
	deliver_requests();
	pollset_clear(&set);
	pollset_add_deadline(&set, deadline_ns);
	agent_watch(agent, &set);
	tasks_watch(tasks, &set);
	session_loop_watch(&pair.session, &set);
	pollset_wait(&set);
	session_loop_pump(&pair.session);
}

int pair_turn(uint64_t deadline_ns, struct error *err)
{
	pump_session(deadline_ns);
	int result = agent_check(agent, err);
	pump_session(0);
	tasks_pump(tasks);
	return result;
}

int pair_dial(void)
{
	session_send(&tasks->session, SESSION_DISCONNECT, 0, 0);
	pump_session(0);
	/* A real guest would be shut down after a breach. This one may try again. */
	pair.session.agent.guest.is_distrusted = false;
	agent->breach.text[0] = '\0';
	return agent_answer(agent, WIRE_PRIVILEGED_PORTS - 1);
}

int pair_save(struct error *err)
{
	session_send(&tasks->session, SESSION_PAUSE, 0, true);
	deliver_requests();
	int file = saved_tasks_write(agent, &pair.sandbox.network.names, err);
	deliver_requests();
	assert(session_has_answered(&tasks->session) && !tasks->session.refusal.text[0]);
	return file;
}

int pair_load(struct iovec saved, struct error *err)
{
	assert(tasks_drop_all(tasks));
	pair_begin();
	assert(tasks_load(tasks, saved, err) == 0);
	deliver_requests();
	int result = tasks_load(tasks, saved, err);
	if (result < 0)
		pair_begin();
	return result;
}
