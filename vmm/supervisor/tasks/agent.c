#include "agent.h"

#include <signal.h>
#include <sys/socket.h>

#include "clock.h"

#define PINGS_PER_TIMEOUT 3

int agent_open(struct agent *agent, struct tasks *tasks, const struct vmm_config *config,
	       struct error *err)
{
	agent->tasks = tasks;
	agent->config = config;
	agent->cloning.free_pages = -1;
	agent->told.pids = config->pids; /* from its setup file */
	return time_sync_open(&agent->time_sync, err) < 0 ? -1 : link_open(&agent->link, err);
}

void agent_close(struct agent *agent)
{
	cloning_close(&agent->cloning);
	time_sync_close(&agent->time_sync);
	link_close(&agent->link);
}

void agent_restore(struct agent *agent, const struct record *clone)
{
	struct wire_restored *news = &agent->news;

	agent->is_restored = true;
	agent->strain = agent->logged_strain = agent->tasks->saved_strain;
	if (!clone)
		return;
	arc4random_buf(news->seed, sizeof(news->seed));
	snprintf(news->hostname, sizeof(news->hostname), "%s", clone->config.name);
	snprintf(news->machine_id, sizeof(news->machine_id), "%s", clone->machine_id);
}

void agent_excuse(struct agent *agent, bool is_excused)
{
	if (agent->is_excused && !is_excused)
		agent->heard_ns = clock_now_ns();
	agent->is_excused = is_excused;
}

void agent_sync(struct agent *agent)
{
	agent->awaits_sync = true;
	agent->told.sync = false;
}

int agent_answer(struct agent *agent, uint32_t guest_port)
{
	bool has_past = agent->reached || agent->is_restored;
	int ends[2];

	if (guest_port >= WIRE_PRIVILEGED_PORTS || agent->link.socket >= 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	link_attach(&agent->link, ends[0]);
	agent->told = (struct agent_told){ .pids = has_past ? UINT64_MAX : agent->told.pids };
	agent->tasks->has_dropped = has_past;
	FOR_EACH_IN (task, agent->tasks)
		task_resume(task);
	return ends[1];
}

/* While nobody waits for it, it is not asked, so that an idle sandbox stays asleep. */
static bool is_awaited(const struct agent *agent)
{
	return agent->awaits_pong || agent->awaits_sync || !agent->has_booted ||
	       tasks_count_unfinished(agent->tasks);
}

/* When to ask next or, having asked, when to give up. A guest that is leaving has other bounds. */
static uint64_t heartbeat_ns(const struct agent *agent)
{
	uint64_t wait_ms =
		agent->config->agent_timeout_ms / (agent->awaits_pong ? 1 : PINGS_PER_TIMEOUT);

	if (!agent->reached || agent->is_leaving || agent->is_excused || !is_awaited(agent) ||
	    wait_ms > CLOCK_NEVER / 2 / NS_PER_MS)
		return CLOCK_NEVER;
	return agent->heard_ns + wait_ms * NS_PER_MS;
}

void agent_watch(struct agent *agent, struct pollset *set)
{
	link_watch(&agent->link, set);
	pollset_add_deadline(set, heartbeat_ns(agent));
	if (agent->told.greeted)
		time_sync_watch(&agent->time_sync, set);
}

/* Small counts are logged one by one, and large ones as they grow by an eighth. */
static bool has_grown(uint64_t logged, uint64_t now)
{
	return now > logged && now - logged > logged / 8;
}

static int accept_strain(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_strain *logged = &agent->logged_strain;
	struct wire_strain strain;

	if (frame->header.size != sizeof(strain))
		return fail(err, "counts of %u bytes", frame->header.size);
	memcpy(&strain, frame->payload, sizeof(strain));
	if (strain.oom_kills < agent->strain.oom_kills ||
	    strain.refused_forks < agent->strain.refused_forks)
		return 0; /* root has been at the cgroups */
	agent->strain = strain;
	if (!has_grown(logged->oom_kills, strain.oom_kills) &&
	    !has_grown(logged->refused_forks, strain.refused_forks))
		return 0;
	agent->logged_strain = strain;
	events_record(agent->tasks->events, EVENT_STRAIN,
		      json_pack("{so so}", "oom_kills", json_count(strain.oom_kills),
				"refused_forks", json_count(strain.refused_forks)),
		      NULL);
	return 0;
}

static int accept_program(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;
	const char *end = (const char *)frame->payload + header->size;
	struct wire_program program;

	if (header->size <= sizeof(program) || header->size > WIRE_PROGRAM_MAX_BYTES || end[-1])
		return fail(err, "a malformed program");
	if (!events_have_room(agent->tasks->events, EVENT_PROGRAM))
		return 0;
	memcpy(&program, frame->payload, sizeof(program));
	const char *path = (const char *)frame->payload + sizeof(program);
	json_t *arguments = json_array();
	for (const char *word = path; (word += strlen(word) + 1) < end;)
		json_array_append_new(arguments, json_text(word));
	events_record(
		agent->tasks->events, EVENT_PROGRAM,
		json_pack("{so* so so so so so so*}", "task",
			  header->value & WIRE_PROGRAM_HAS_TASK ? json_count(header->task) : NULL,
			  "pid", json_count(program.pid), "parent", json_count(program.parent),
			  "uid", json_count(program.uid), "path", json_text(path), "arguments",
			  arguments, "cut",
			  header->value & WIRE_PROGRAM_IS_CUT ? json_true() : NULL),
		NULL);
	return 0;
}

static int accept_greeting(struct agent *agent, const struct wire_header *header, struct error *err)
{
	if (header->type != WIRE_HELLO || header->value != WIRE_VERSION)
		return fail(err, "no greeting of version %d", WIRE_VERSION);
	if (!agent->reached)
		agent->heard_ns = clock_now_ns();
	agent->told.greeted = agent->reached = true;
	agent->has_booted |= !agent->config->init && !agent->is_restored;
	cloning_accept_greeting(&agent->cloning, header);
	agent->keeps_holes = header->offset & WIRE_KEEPS_HOLES;
	time_sync_accept_greeting(&agent->time_sync, header);
	return 0;
}

static int accept_frame(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (!agent->told.greeted)
		return accept_greeting(agent, header, err);
	if (cloning_accept(&agent->cloning, frame))
		return 0;
	if (header->type == WIRE_STRAIN)
		return accept_strain(agent, frame, err);
	if (header->type == WIRE_PROGRAM)
		return accept_program(agent, frame, err);
	if (header->type == WIRE_UNROUTED) {
		agent->tasks->unrouted_at_ms = clock_wall_ms();
		events_record(agent->tasks->events, EVENT_NO_NETWORK, NULL, NULL);
		return 0;
	}
	if (header->type == WIRE_QUERY_TIME) {
		time_sync_accept_query(&agent->time_sync, header);
		return 0;
	}
	if (header->type == WIRE_DONE) {
		agent->has_booted |= header->value == WIRE_RESTORED && agent->told.news;
		agent->awaits_sync &= header->value != WIRE_SYNC;
		return 0;
	}
	if (header->type == WIRE_BOOTED && agent->is_restored)
		return 0;
	if (header->type == WIRE_BOOTED && agent->config->init) {
		error_set(&agent->boot_complaint, 0, "%.*s", (int)header->size, frame->payload);
		agent->has_booted = true;
		return 0;
	}
	if (header->type == WIRE_PONG && agent->told.ping) {
		agent->awaits_pong = agent->told.ping = false;
		agent->heard_ns = clock_now_ns();
		return 0;
	}
	if (!wire_is_for_stream(header) && header->type != WIRE_EXIT &&
	    header->type != WIRE_RUNNING)
		return fail(err, "a frame of type %u", header->type);
	if (header->task >= agent->tasks->next_id)
		return fail(err, "a frame for task %u, which never was", header->task);
	struct task *task = tasks_find(agent->tasks, header->task);
	/* It may not have heard yet that we are done with a task. */
	return task && task_is_in_guest(task) && !agent->has_failed ? task_accept(task, frame, err)
								    : 0;
}

int agent_hear(struct agent *agent, struct error *err)
{
	struct wire_frame frame;
	int result;

	link_pump(&agent->link);
	while ((result = link_receive(&agent->link, &frame, err)) > 0 &&
	       accept_frame(agent, &frame, err) == 0)
		continue;
	if (result != 0)
		return fail_within(
			err, "the sandbox was ended because its agent broke the protocol, with ");
	if (!is_awaited(agent))
		agent->heard_ns = clock_now_ns();
	if (clock_now_ns() < heartbeat_ns(agent))
		return 0;
	if (agent->awaits_pong)
		return fail(err,
			    "the sandbox was ended because its agent did not answer for %g s; see "
			    "`--agent-timeout`",
			    (double)agent->config->agent_timeout_ms / MS_PER_S);
	agent->awaits_pong = true;
	agent->heard_ns = clock_now_ns();
	return 0;
}

static bool tell_what_to_keep(struct agent *agent)
{
	uint32_t ids[WIRE_MAX_TASKS];
	struct iovec list = { ids, 0 };

	FOR_EACH_IN (task, agent->tasks) {
		if (!task_is_in_guest(task))
			continue;
		ids[list.iov_len / sizeof(*ids)] = task->id;
		list.iov_len += sizeof(*ids);
	}
	return link_send(&agent->link, (struct wire_header){ .type = WIRE_KEEP }, &list, 1);
}

static void tell_what_to_purge(struct agent *agent)
{
	size_t *told = &agent->told.purges;

	*told = MAX(*told, agent->purge_count - MIN(agent->purge_count, AGENT_MAX_PURGES));
	while (*told < agent->purge_count &&
	       link_say(&agent->link,
			(struct wire_header){ .type = WIRE_KILL,
					      .task = agent->purges[*told % AGENT_MAX_PURGES] }))
		++*told;
}

static bool say(struct agent *agent, enum wire_type type, uint64_t value)
{
	return link_say(&agent->link,
			(struct wire_header){ .type = (uint16_t)type,
					      .value = (uint32_t)MIN(value, UINT32_MAX) });
}

static bool tell_news(struct agent *agent)
{
	agent->news.wall_ns = clock_wall_ns();
	return link_send(&agent->link, (struct wire_header){ .type = WIRE_RESTORED },
			 &(struct iovec){ &agent->news, sizeof(agent->news) }, 1);
}

void agent_speak(struct agent *agent)
{
	struct agent_told *told = &agent->told;

	if (!told->greeted)
		return;
	time_sync_send(&agent->time_sync, &agent->link);
	/* Ahead of all that could start a command. */
	if (agent->is_restored && !agent->has_booted && !told->news &&
	    !(told->news = tell_news(agent)))
		return;
	cloning_send(&agent->cloning, &agent->link);
	if (agent->awaits_sync && !told->sync)
		told->sync = say(agent, WIRE_SYNC, 0);
	if (agent->awaits_pong && !told->ping)
		told->ping = say(agent, WIRE_PING, 0);
	/* Ahead of any START, for which it makes room. */
	if (agent->tasks->has_dropped) {
		if (!tell_what_to_keep(agent))
			return;
		agent->tasks->has_dropped = false;
		link_trim(&agent->link);
	}
	if (told->pids != agent->config->pids && say(agent, WIRE_PIDS, agent->config->pids))
		told->pids = agent->config->pids;
	tell_what_to_purge(agent);
	if (agent->brief.iov_base && !told->brief &&
	    !(told->brief = link_send(&agent->link, (struct wire_header){ .type = WIRE_NETWORK },
				      &agent->brief, 1)))
		return;
	FOR_EACH_IN (task, agent->tasks)
		if (!agent->has_failed)
			task_speak(task, &agent->link, agent->strain);
	if (agent->is_leaving && !told->shutdown)
		told->shutdown = say(agent, WIRE_SHUTDOWN, agent->grace_ms);
}

void agent_brief(struct agent *agent, struct iovec brief)
{
	agent->brief = brief;
	agent->told.brief = false;
}

void agent_purge(struct agent *agent, uint32_t task)
{
	events_record(agent->tasks->events, EVENT_SIGNAL,
		      json_pack("{sI si}", "task", (json_int_t)task, "signal", SIGKILL), NULL);
	agent->purges[agent->purge_count++ % AGENT_MAX_PURGES] = task;
}

void agent_shut_down(struct agent *agent, uint64_t grace_ms)
{
	agent->is_leaving = true;
	agent->grace_ms = (uint32_t)MIN(grace_ms, UINT32_MAX);
	agent->told.shutdown = false;
}
