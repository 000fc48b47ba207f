/*
 * The session may have been taken over, so every field is checked here. What it can put in the log
 * is marked as the guest's word and is rationed. tests/fuzz/session_reader.c fuzzes this file.
 */
#include "session_reader.h"

#include "text.h"

#define MEMBER(name) sizeof(((struct session_event *)0)->name)
#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

/* The size of each kind's body. After that much, some have a text, of at most `text_bytes`. */
static const struct {
	size_t bytes, text_bytes;
} shapes[SESSION_EVENT_KINDS] = {
	[SESSION_GREETED] = { MEMBER(value), 0 },
	[SESSION_BOOTED] = { 0, KIB },
	[SESSION_AGENT_FAILED] = { 0, KIB },
	[SESSION_CLONING_DONE] = { MEMBER(cloning), 0 },
	[SESSION_COUNTERS] = { MEMBER(counters), 0 },
	[SESSION_PROGRAM] = { offsetof(struct session_program, text), MEMBER(program.text) },
	[SESSION_CONSOLE_LINE] = { 0, KIB },
	[SESSION_GROW_FAILURE] = { 0, KIB },
	[SESSION_BOOT_FAILURE] = { 0, KIB },
	[SESSION_PANIC] = { 0, KIB },
	[SESSION_LAST_LINES] = { 0, MEMBER(text) },
	[SESSION_TASK_STATUS] = { MEMBER(status), 0 },
	[SESSION_TASK_OUTPUT] = { offsetof(struct session_output, text), MEMBER(output.text) },
	[SESSION_DETACHED] = { MEMBER(value), 0 },
	[SESSION_SAVED_HEAD] = { MEMBER(head), 0 },
	[SESSION_SAVED_NAME] = { MEMBER(name), 0 },
	[SESSION_SAVED_TASK] = { MEMBER(task), 0 },
	[SESSION_ANSWER] = { 0, KIB },
};

static bool has_shape(const struct session_event *event, size_t size)
{
	if (event->kind >= SESSION_EVENT_KINDS)
		return false;
	size_t fixed = SESSION_EVENT_HEADER_BYTES + shapes[event->kind].bytes;
	if (!shapes[event->kind].text_bytes)
		return size == fixed;
	return size > fixed && size - fixed <= shapes[event->kind].text_bytes &&
	       ((const char *)event)[size - 1] == '\0';
}

static int refuse(struct error *err)
{
	return fail(err, "the session sent a malformed message");
}

static void log_program(struct events *events, const struct session_program *program,
			const char *end)
{
	if (!events_have_room(events, EVENT_PROGRAM))
		return;
	json_t *arguments = json_array();
	for (const char *word = program->text; (word += strlen(word) + 1) < end;)
		json_array_append_new(arguments, json_text(word));
	events_record(
		events, EVENT_PROGRAM,
		json_pack("{so* so so so so so so*}", "task",
			  program->flags & WIRE_PROGRAM_HAS_TASK ? json_count(program->task) : NULL,
			  "pid", json_count(program->ids.pid), "parent",
			  json_count(program->ids.parent), "uid", json_count(program->ids.uid),
			  "path", json_text(program->text), "arguments", arguments, "cut",
			  program->flags & WIRE_PROGRAM_IS_CUT ? json_true() : NULL),
		NULL);
}

/* Each text is escaped later, on its way into a reply or the log. */
static void accept_for_guest(struct agent *agent, struct session_event *event, size_t size)
{
	struct events *events = agent->tasks->events;
	struct error *const texts[SESSION_EVENT_KINDS] = {
		[SESSION_BOOTED] = agent->has_booted ? NULL : &agent->boot_complaint,
		[SESSION_AGENT_FAILED] = &agent->breach,
		[SESSION_GROW_FAILURE] = &agent->console.grow_failure,
		[SESSION_BOOT_FAILURE] = &agent->console.boot_failure,
		[SESSION_PANIC] = &agent->console.panic,
	};

	if (texts[event->kind])
		error_set(texts[event->kind], 0, "%s", event->text);
	switch (event->kind) {
	case SESSION_GREETED:
		agent_note_greeting(agent, event->value);
		break;
	case SESSION_BOOTED:
		agent->has_booted |= agent->reached;
		break;
	case SESSION_DISCONNECTED:
		agent_note_disconnection(agent);
		break;
	case SESSION_PONG:
		agent->awaits_pong = false;
		agent->heard_ns = clock_now_ns();
		break;
	case SESSION_SYNCED:
		agent->awaits_sync = false;
		break;
	case SESSION_CLONING_DONE:
		TERMINATE(event->cloning.programs);
		cloning_accept(&agent->cloning, &event->cloning);
		break;
	case SESSION_COUNTERS:
		agent_note_counters(agent, event->counters);
		break;
	case SESSION_PROGRAM:
		log_program(events, &event->program, (const char *)event + size);
		break;
	case SESSION_UNROUTED:
		agent->tasks->unrouted_at_ms = clock_wall_ms();
		events_record(events, EVENT_NO_NETWORK, NULL, NULL);
		break;
	case SESSION_CONSOLE_LINE:
		events_record(events, EVENT_CONSOLE,
			      json_pack("{so}", "text", json_text(event->text)), NULL);
		break;
	case SESSION_CONSOLE_LOST_READER:
		agent->console.has_lost_reader = true;
		break;
	case SESSION_CONSOLE_DRAINED:
		agent->console.is_drained = true;
		break;
	case SESSION_LAST_LINES:
		/* These go to the caller's terminal as they are, so they are escaped again. */
		text_escape(agent->console.last_lines, sizeof(agent->console.last_lines),
			    event->text, strlen(event->text), "\n");
		break;
	}
}

static int accept_for_task(struct tasks *tasks, struct session_event *event, struct error *err)
{
	const struct session_output *output = &event->output;
	struct session_status *status = &event->status;
	struct task *task = tasks_find(tasks, event->id);

	/* A task that was never sent finishes here before it does in the session. */
	if (!task || task->finished)
		return event->id < tasks->next_id ? 0 : refuse(err);
	if (event->kind == SESSION_TASK_OUTPUT) {
		if (!task->sent || task->is_agent_request)
			return refuse(err);
		events_record(
			tasks->events, EVENT_OUTPUT,
			json_pack("{sI ss so* so}", "task", (json_int_t)task->id, "stream",
				  output->is_stderr ? "stderr" : "stdout", "skipped",
				  output->skipped_bytes ? json_count(output->skipped_bytes) : NULL,
				  "text", json_text(output->text)),
			NULL);
		return 0;
	}
	/* A limit is logged as the host's word, so the task must have one, and must have run. */
	if (status->status > UINT8_MAX ||
	    (status->flags & STATUS_TASK_OVER_LIMIT && task->output_limit == VMM_UNLIMITED) ||
	    (!task->sent &&
	     status->flags & (STATUS_TASK_RUNNING | STATUS_TASK_EXITED | STATUS_TASK_OVER_LIMIT)))
		return refuse(err);
	TERMINATE(status->reason);
	task_update(task, status);
	return 0;
}

static int accept_head(struct tasks *tasks, struct names *names,
		       const struct session_saved_head *head, struct error *err)
{
	if (tasks->has_head || head->next_task > INT32_MAX || head->names > NAMES_MAX ||
	    head->forgotten_names > UINT64_MAX / 4)
		return fail(err, "its head is malformed");
	tasks->has_head = true;
	tasks->head = *head;
	tasks->next_id = MAX(tasks->next_id, (uint32_t)head->next_task);
	tasks->counters = head->counters;
	/* A supervisor that has seen the guest fall asleep still has its names. */
	tasks->loads_names = !names->count;
	if (tasks->loads_names)
		names->count = head->forgotten_names;
	return 0;
}

static int accept_name(struct tasks *tasks, struct names *names, struct session_saved_name *saved,
		       struct error *err)
{
	uint32_t address = (uint32_t)saved->address;

	TERMINATE(saved->text);
	TERMINATE(saved->peer);
	if (!tasks->has_head || !tasks->head.names-- || strlen(saved->text) >= NAME_BYTES ||
	    (address && !names_is_private_address(address)) ||
	    (saved->peer[0] ? home_check_name("sandbox", saved->peer, err) < 0
			    : !name_normalize(saved->text)))
		return fail(err, "a name is malformed");
	if (!tasks->loads_names)
		return 0;
	struct name *name = names_enter(names, saved->text);
	snprintf(name->peer, sizeof(name->peer), "%.*s", HOME_NAME_MAX, saved->peer);
	name->address = address ?: name->address;
	return 0;
}

static int accept_saved(struct tasks *tasks, struct names *names, struct session_event *event,
			struct error *err)
{
	if (!tasks_await_load(tasks))
		return refuse(err);
	if (event->kind == SESSION_SAVED_HEAD)
		return accept_head(tasks, names, &event->head, err);
	if (event->kind == SESSION_SAVED_NAME)
		return accept_name(tasks, names, &event->name, err);
	TERMINATE(event->task.title);
	TERMINATE(event->task.reason);
	if (event->task.kind > REPLY_ERROR || event->task.id >= tasks->next_id)
		return fail(err, "a command is malformed");
	return tasks_restore(tasks, &event->task, err);
}

int session_reader_accept(struct sandbox *sandbox, struct session_event *event, size_t size,
			  struct error *err)
{
	struct tasks *tasks = &sandbox->tasks;
	struct guest *guest = sandbox->guest;

	if (!has_shape(event, size))
		return refuse(err);
	switch (event->kind) {
	case SESSION_TASK_STATUS:
	case SESSION_TASK_OUTPUT:
		return tasks->is_loading ? refuse(err) : accept_for_task(tasks, event, err);
	case SESSION_DETACHED:
		clients_note_detached(&sandbox->clients, event->id, event->value);
		return 0;
	case SESSION_INPUT:
		tasks->session.task_changes++;
		return 0;
	case SESSION_SAVED_HEAD:
	case SESSION_SAVED_NAME:
	case SESSION_SAVED_TASK:
		return accept_saved(tasks, &sandbox->network.names, event, err);
	case SESSION_ANSWER:
		if (!tasks->session.unanswered)
			return refuse(err);
		tasks->session.unanswered--;
		error_set(&tasks->session.refusal, 0, "%s", event->text);
		return 0;
	default:
		/* A boot that was abandoned may still have events on their way. */
		if (guest && guest->agent.number == event->id)
			accept_for_guest(&guest->agent, event, size);
		return 0;
	}
}
