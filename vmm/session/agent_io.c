#include "agent_io.h"

#include "clock.h"
#include "fd.h"
#include "notify.h"

int agent_io_open(struct agent_io *agent, struct task_table *tasks, const struct console *console,
		  struct error *err)
{
	agent->tasks = tasks;
	agent->console = console;
	agent->guest.cloning.free_pages = -1;
	return time_sync_open(&agent->time_sync, err) < 0 ? -1 : link_open(&agent->link, err);
}

void agent_io_end(struct agent_io *agent)
{
	link_attach(&agent->link, -1);
	link_trim(&agent->link);
	agent->is_connected = agent->is_greeted = false;
	free(agent->guest.network.iov_base);
	fd_close(&agent->guest.cloning.free_pages);
	agent->guest = (struct agent_io_guest){ .cloning.free_pages = -1 };
}

void agent_io_begin(struct agent_io *agent, uint32_t number, const struct session_guest *spec)
{
	agent_io_end(agent);
	agent->guest.number = number;
	agent->guest.spec = *spec;
	agent->sent.pids = spec->pids;
	time_sync_begin(&agent->time_sync);
}

static void connect_to(struct agent_io *agent, int socket)
{
	bool has_past = agent->guest.spec.has_past;

	link_attach(&agent->link, socket);
	agent->is_connected = true;
	agent->is_greeted = false;
	agent->sent = (struct agent_io_sent){ .pids = has_past ? UINT64_MAX : agent->sent.pids };
	agent->tasks->has_dropped = has_past;
	FOR_EACH_IN (task, agent->tasks)
		task_io_resume(task);
}

static int read_network(struct agent_io *agent, int file, size_t size, struct error *err)
{
	struct iovec *network = &agent->guest.network;

	free(network->iov_base);
	*network = (struct iovec){ malloc(size + 1), size };
	agent->sent.network = false;
	return !network->iov_base || fd_read_at(file, network->iov_base, size, 0) < 0
		       ? fail_errno(err, "cannot read the network's configuration")
		       : 0;
}

int agent_io_handle(struct agent_io *agent, const struct session_request *request, int *fds,
		    struct error *err)
{
	struct agent_io_guest *guest = &agent->guest;

	switch (request->kind) {
	case SESSION_RESTORED:
		guest->restored = request->restored;
		guest->is_restored = guest->awaits_restored = guest->spec.has_past = true;
		agent->sent.restored = false;
		break;
	case SESSION_CONNECT:
		connect_to(agent, fd_take(&fds[0]));
		break;
	case SESSION_DISCONNECT:
		link_attach(&agent->link, -1);
		break;
	case SESSION_DISTRUST:
		guest->is_distrusted = true;
		break;
	case SESSION_PING:
		guest->awaits_pong = true;
		break;
	case SESSION_SYNC:
		guest->awaits_sync = true;
		agent->sent.sync = false;
		break;
	case SESSION_SET_PIDS:
		guest->spec.pids = request->value;
		break;
	case SESSION_SET_NETWORK:
		return read_network(agent, fds[0], request->value, err);
	case SESSION_PURGE:
		guest->purges[guest->purge_count++ % AGENT_MAX_PURGES] = request->id;
		break;
	case SESSION_CLONING:
		cloning_io_ask(&guest->cloning, request->id, request->cloning, fd_take(&fds[0]));
		break;
	case SESSION_SHUT_DOWN:
		guest->is_leaving = true;
		guest->grace_ms = (uint32_t)MIN(request->value, UINT32_MAX);
		agent->sent.shutdown = false;
		break;
	}
	return 0;
}

void agent_io_watch(struct agent_io *agent, struct pollset *set)
{
	link_watch(&agent->link, set);
	if (agent->is_greeted)
		time_sync_watch(&agent->time_sync, set);
}

/* Receiving. */

static int report(const struct agent_io *agent, enum session_event_kind kind, const void *body,
		  size_t size)
{
	notify(kind, agent->guest.number, body, size);
	return 0;
}

static int accept_greeting(struct agent_io *agent, const struct wire_header *header,
			   struct error *err)
{
	if (header->type != WIRE_HELLO || header->value != WIRE_VERSION)
		return fail(err, "no greeting of version %d", WIRE_VERSION);
	agent->is_greeted = agent->guest.spec.has_past = true;
	cloning_io_accept_greeting(&agent->guest.cloning, header);
	time_sync_accept_greeting(&agent->time_sync, header);
	console_report(agent->console, WIRE_GROW_FAILURE, SESSION_GROW_FAILURE);
	return report(agent, SESSION_GREETED, &header->offset, sizeof(header->offset));
}

static int accept_booted(const struct agent_io *agent, const struct wire_frame *frame)
{
	struct error complaint;

	console_report(agent->console, WIRE_GROW_FAILURE, SESSION_GROW_FAILURE);
	error_set(&complaint, 0, "%.*s", (int)frame->header.size, frame->payload);
	notify_text(SESSION_BOOTED, agent->guest.number, complaint.text);
	return 0;
}

static int accept_done(struct agent_io *agent, uint32_t type)
{
	struct agent_io_guest *guest = &agent->guest;

	if (type == WIRE_RESTORED && agent->sent.restored && guest->awaits_restored) {
		guest->awaits_restored = false;
		notify_text(SESSION_BOOTED, guest->number, "");
	}
	if (type == WIRE_SYNC && guest->awaits_sync) {
		guest->awaits_sync = false;
		report(agent, SESSION_SYNCED, NULL, 0);
	}
	return 0;
}

static int accept_program(const struct agent_io *agent, const struct wire_frame *frame,
			  struct error *err)
{
	static struct session_program program;
	const struct wire_header *header = &frame->header;

	if (header->size <= sizeof(program.ids) || header->size > WIRE_PROGRAM_MAX_BYTES ||
	    frame->payload[header->size - 1])
		return fail(err, "a malformed program");
	size_t text_bytes = header->size - sizeof(program.ids);
	program.task = header->task;
	program.flags = header->value;
	memcpy(&program.ids, frame->payload, sizeof(program.ids));
	memcpy(program.text, frame->payload + sizeof(program.ids), text_bytes);
	return report(agent, SESSION_PROGRAM, &program,
		      offsetof(struct session_program, text) + text_bytes);
}

static int accept_for_task(struct agent_io *agent, const struct wire_frame *frame,
			   struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (!wire_is_for_stream(header) && header->type != WIRE_EXIT &&
	    header->type != WIRE_RUNNING)
		return fail(err, "a frame of type %u", header->type);
	if (header->task >= agent->tasks->next_id)
		return fail(err, "a frame for task %u, which never was", header->task);
	struct task_io *task = task_table_find(agent->tasks, header->task);
	/* The agent may not have heard yet that we are done with a task. */
	if (!task || !task_io_is_in_guest(task) || agent->guest.is_distrusted)
		return 0;
	return task_io_accept(task, frame, err);
}

static int accept_frame(struct agent_io *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;
	struct agent_io_guest *guest = &agent->guest;

	if (!agent->is_greeted)
		return accept_greeting(agent, header, err);
	switch (header->type) {
	case WIRE_FREE_PAGES:
	case WIRE_SCRUBBED:
	case WIRE_FROZEN:
		cloning_io_accept(&guest->cloning, guest->number, frame);
		return 0;
	case WIRE_LIMIT_COUNTERS:
		if (header->size != sizeof(struct wire_limit_counters))
			return fail(err, "counts of %u bytes", header->size);
		return report(agent, SESSION_COUNTERS, frame->payload, header->size);
	case WIRE_PROGRAM:
		return accept_program(agent, frame, err);
	case WIRE_UNROUTED:
		return report(agent, SESSION_UNROUTED, NULL, 0);
	case WIRE_QUERY_TIME:
		time_sync_accept_query(&agent->time_sync, header);
		return 0;
	case WIRE_DONE:
		return accept_done(agent, header->value);
	case WIRE_BOOTED:
		if (guest->is_restored)
			return 0;
		if (guest->spec.has_init)
			return accept_booted(agent, frame);
		break;
	case WIRE_PONG:
		if (!agent->sent.ping)
			break;
		guest->awaits_pong = agent->sent.ping = false;
		return report(agent, SESSION_PONG, NULL, 0);
	}
	return accept_for_task(agent, frame, err);
}

void agent_io_receive(struct agent_io *agent)
{
	struct wire_frame frame;
	struct error err;
	int result;

	link_pump(&agent->link);
	while ((result = link_receive(&agent->link, &frame, &err)) > 0 &&
	       accept_frame(agent, &frame, &err) == 0)
		continue;
	/* If the agent is sound after all, it dials again and is told to shut down. */
	if (result != 0) {
		link_attach(&agent->link, -1);
		agent->guest.is_distrusted = true;
		notify_text(SESSION_AGENT_FAILED, agent->guest.number, err.text);
	}
	if (agent->is_connected && agent->link.socket < 0) {
		agent->is_connected = agent->is_greeted = false;
		report(agent, SESSION_DISCONNECTED, NULL, 0);
	}
}

/* Sending. Each function returns false if the link has no room. */

static bool send_value(struct agent_io *agent, enum wire_type type, uint64_t value)
{
	return link_send_header(&agent->link,
				(struct wire_header){ .type = (uint16_t)type,
						      .value = (uint32_t)MIN(value, UINT32_MAX) });
}

static bool send_payload(struct agent_io *agent, enum wire_type type, struct iovec payload)
{
	return link_send(&agent->link, (struct wire_header){ .type = (uint16_t)type }, &payload, 1);
}

static bool send_restored(struct agent_io *agent)
{
	struct wire_restored *restored = &agent->guest.restored;

	restored->wall_ns = clock_wall_ns();
	return send_payload(agent, WIRE_RESTORED, (struct iovec){ restored, sizeof(*restored) });
}

static bool send_tasks_to_keep(struct agent_io *agent)
{
	uint32_t ids[SESSION_MAX_TASKS];
	size_t count = 0;

	FOR_EACH_IN (task, agent->tasks)
		if (task_io_is_in_guest(task))
			ids[count++] = task->id;
	return send_payload(agent, WIRE_KEEP, (struct iovec){ ids, count * sizeof(*ids) });
}

static bool send_purges(struct agent_io *agent)
{
	const struct agent_io_guest *guest = &agent->guest;
	size_t *sent = &agent->sent.purges;

	*sent = MAX(*sent, guest->purge_count - MIN(guest->purge_count, AGENT_MAX_PURGES));
	for (; *sent < guest->purge_count; ++*sent)
		if (!link_send_header(&agent->link,
				      (struct wire_header){
					      .type = WIRE_KILL,
					      .task = guest->purges[*sent % AGENT_MAX_PURGES] }))
			return false;
	return true;
}

void agent_io_flush(struct agent_io *agent)
{
	struct agent_io_guest *guest = &agent->guest;
	struct agent_io_sent *sent = &agent->sent;

	if (!agent->is_greeted)
		return;
	time_sync_send(&agent->time_sync, &agent->link);
	/* This goes ahead of all that could start a command. */
	if (guest->awaits_restored && !sent->restored && !(sent->restored = send_restored(agent)))
		return;
	cloning_io_flush(&guest->cloning, &agent->link);
	if (guest->awaits_sync && !sent->sync)
		sent->sync = send_value(agent, WIRE_SYNC, 0);
	if (guest->awaits_pong && !sent->ping)
		sent->ping = send_value(agent, WIRE_PING, 0);
	/* This goes ahead of any START, for which it makes room in the agent's table. */
	if (agent->tasks->has_dropped) {
		if (!send_tasks_to_keep(agent))
			return;
		agent->tasks->has_dropped = false;
		link_trim(&agent->link);
	}
	if (sent->pids != guest->spec.pids && send_value(agent, WIRE_PIDS, guest->spec.pids))
		sent->pids = guest->spec.pids;
	if (!send_purges(agent))
		return;
	if (guest->network.iov_base && !sent->network &&
	    !(sent->network = send_payload(agent, WIRE_NETWORK, guest->network)))
		return;
	FOR_EACH_IN (task, agent->tasks)
		if (!guest->is_distrusted)
			task_io_flush(task, &agent->link);
	if (guest->is_leaving && !sent->shutdown)
		sent->shutdown = send_value(agent, WIRE_SHUTDOWN, guest->grace_ms);
}
