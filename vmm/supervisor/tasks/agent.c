#include "agent.h"

#include <signal.h>
#include <sys/socket.h>

#include "fd.h"

#define PINGS_PER_TIMEOUT 3

static struct session *session_of(const struct agent *agent)
{
	return &agent->tasks->session;
}

void agent_init(struct agent *agent, struct tasks *tasks, const struct vmm_config *config)
{
	agent->tasks = tasks;
	agent->config = config;
	agent->cloning = (struct cloning){ &tasks->session, .free_pages = -1 };
	agent->sent_pids = config->pids;
}

int agent_begin(struct agent *agent, bool has_agent, int console[3], struct error *err)
{
	struct session *session = session_of(agent);
	const struct session_guest guest = { agent->sent_pids, agent->tasks->next_id, has_agent,
					     agent->config->init, .has_past = agent->reached };
	int result = session_start(session, err);

	agent->number = ++session->guests;
	session_send_fds(
		session,
		(struct session_request){ SESSION_BEGIN_GUEST, agent->number, .guest = guest },
		console, 3);
	return result;
}

void agent_restore(struct agent *agent, const struct record *clone)
{
	struct session_request request = { SESSION_RESTORED, .restored = { 0 } };
	struct wire_restored *restored = &request.restored;

	agent->is_restored = true;
	agent->logged_counters = agent->tasks->counters;
	if (clone) {
		arc4random_buf(restored->seed, sizeof(restored->seed));
		snprintf(restored->hostname, sizeof(restored->hostname), "%s", clone->config.name);
		snprintf(restored->machine_id, sizeof(restored->machine_id), "%s",
			 clone->machine_id);
	}
	session_send_fds(session_of(agent), request, NULL, 0);
}

bool agent_end(struct agent *agent, bool keeps_tasks)
{
	if (agent->number && !agent->is_ended) {
		FOR_EACH_IN (task, agent->tasks)
			task_flush(task);
		session_send(session_of(agent), SESSION_END_GUEST, agent->number, keeps_tasks);
		agent_note_disconnection(agent);
		cloning_close(&agent->cloning);
	}
	agent->is_ended = true;
	return session_has_answered(session_of(agent));
}

void agent_suspend_heartbeat(struct agent *agent, bool is_suspended)
{
	if (agent->heartbeat_is_suspended && !is_suspended)
		agent->heard_ns = clock_now_ns();
	agent->heartbeat_is_suspended = is_suspended;
}

void agent_sync(struct agent *agent)
{
	agent->awaits_sync = true;
	session_send(session_of(agent), SESSION_SYNC, 0, 0);
}

int agent_answer(struct agent *agent, uint32_t guest_port)
{
	int ends[2];

	if (guest_port >= WIRE_PRIVILEGED_PORTS || agent->is_connected ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	agent->is_connected = true;
	session_send_fds(session_of(agent), (struct session_request){ .kind = SESSION_CONNECT },
			 ends, 1);
	return ends[1];
}

void agent_note_greeting(struct agent *agent, uint64_t abilities)
{
	if (!agent->reached)
		agent->heard_ns = clock_now_ns();
	agent->reached = true;
	agent->has_booted |= !agent->config->init && !agent->is_restored;
	agent->keeps_holes = abilities & WIRE_KEEPS_HOLES;
	agent->cloning.is_supported = abilities & WIRE_PREPARES_CLONES;
	agent->tasks->can_send = agent->is_connected && !agent->has_failed;
}

void agent_note_disconnection(struct agent *agent)
{
	agent->is_connected = agent->tasks->can_send = false;
}

/* Small counts are logged one by one, and large ones as they grow by an eighth. */
static bool has_grown(uint64_t logged, uint64_t now)
{
	return now > logged && now - logged > logged / 8;
}

void agent_note_counters(struct agent *agent, struct wire_limit_counters counters)
{
	struct wire_limit_counters *latest = &agent->tasks->counters,
				   *logged = &agent->logged_counters;

	/* They fall only if root in the guest has tampered with its cgroups. */
	if (counters.oom_kills < latest->oom_kills ||
	    counters.refused_forks < latest->refused_forks)
		return;
	*latest = counters;
	if (!has_grown(logged->oom_kills, counters.oom_kills) &&
	    !has_grown(logged->refused_forks, counters.refused_forks))
		return;
	*logged = counters;
	events_record(agent->tasks->events, EVENT_STRAIN,
		      json_pack("{so so}", "oom_kills", json_count(counters.oom_kills),
				"refused_forks", json_count(counters.refused_forks)),
		      NULL);
}

/* While nobody waits for the agent, it is not pinged, so that an idle sandbox uses no CPU. */
static bool is_awaited(const struct agent *agent)
{
	return agent->awaits_pong || agent->awaits_sync || !agent->has_booted ||
	       tasks_count_unfinished(agent->tasks);
}

/* When to ping next or, after a ping, when to give up. A guest that is leaving has other bounds. */
static uint64_t heartbeat_ns(const struct agent *agent)
{
	uint64_t wait_ms =
		agent->config->agent_timeout_ms / (agent->awaits_pong ? 1 : PINGS_PER_TIMEOUT);

	if (!agent->reached || agent->is_leaving || agent->heartbeat_is_suspended ||
	    !is_awaited(agent) || wait_ms > CLOCK_NEVER / 2 / NS_PER_MS)
		return CLOCK_NEVER;
	return agent->heard_ns + wait_ms * NS_PER_MS;
}

void agent_watch(struct agent *agent, struct pollset *set)
{
	pollset_add_deadline(set, heartbeat_ns(agent));
}

int agent_check(struct agent *agent, struct error *err)
{
	if (agent->breach.text[0]) {
		*err = agent->breach;
		agent->breach.text[0] = '\0';
		return fail_within(
			err, "the sandbox was ended because its agent broke the protocol, with ");
	}
	if (!is_awaited(agent))
		agent->heard_ns = clock_now_ns();
	if (clock_now_ns() < heartbeat_ns(agent))
		return 0;
	/* If an agent that is disconnected is sound after all, it dials again. */
	session_send(session_of(agent), agent->awaits_pong ? SESSION_DISCONNECT : SESSION_PING, 0,
		     0);
	if (agent->awaits_pong)
		return fail(err,
			    "the sandbox was ended because its agent did not answer for %g s; see "
			    "`--agent-timeout`",
			    (double)agent->config->agent_timeout_ms / MS_PER_S);
	agent->awaits_pong = true;
	agent->heard_ns = clock_now_ns();
	return 0;
}

void agent_distrust(struct agent *agent)
{
	agent->has_failed = true;
	agent->tasks->can_send = false;
	session_send(session_of(agent), SESSION_DISTRUST, 0, 0);
}

void agent_apply_pids(struct agent *agent)
{
	if (agent->sent_pids != agent->config->pids)
		session_send(session_of(agent), SESSION_SET_PIDS, 0, agent->config->pids);
	agent->sent_pids = agent->config->pids;
}

void agent_set_network(struct agent *agent, struct iovec configuration)
{
	const struct session_request request = { SESSION_SET_NETWORK,
						 .value = configuration.iov_len };
	struct error err;
	int file = session_make_input(configuration.iov_base, configuration.iov_len, &err);

	if (file < 0)
		session_fail(session_of(agent), VMM_ERROR_HOST, err.text);
	else
		session_send_fds(session_of(agent), request, &file, 1);
}

void agent_purge(struct agent *agent, uint32_t task)
{
	events_record(agent->tasks->events, EVENT_SIGNAL,
		      json_pack("{sI si}", "task", (json_int_t)task, "signal", SIGKILL), NULL);
	session_send(session_of(agent), SESSION_PURGE, task, 0);
}

void agent_shut_down(struct agent *agent, uint64_t grace_ms)
{
	agent->is_leaving = true;
	session_send(session_of(agent), SESSION_SHUT_DOWN, 0, grace_ms);
}
