/* The supervisor's reading of a session that has been taken over, and may send anything. */
#include "../unit/session_pair.h"
#include "fuzz.h"

static struct tasks *const tasks = &pair.sandbox.tasks;
static struct agent *const agent = &pair.guest.agent;

static void add_task(uint64_t output_bytes)
{
	const struct vmm_command command = { .arguments = (const char *[]){ "true", NULL },
					     .output_bytes = output_bytes };
	AUTO_FREE_SPEC struct task_spec spec = { 0 };

	WORKS(task_spec_of_command(&spec, &command, COMMAND_BACKGROUND, &command, &problem));
	HOLDS(tasks_add(tasks, &spec, NULL, &problem));
}

/* The body is a piece of the input, filled up with zeros to a size that the input chooses. */
static int send_event(struct input *input)
{
	static struct session_event event;

	event.kind = (uint32_t)take_below(input, SESSION_EVENT_KINDS + 1);
	event.id = (uint32_t)take_number(input);
	size_t size = MIN(SESSION_EVENT_HEADER_BYTES + take(input, 2), sizeof(event));
	struct iovec piece = take_piece(input);
	memset(event.text, 0, MIN(size - SESSION_EVENT_HEADER_BYTES, sizeof(event.text)));
	memcpy(event.text, piece.iov_base, MIN(piece.iov_len, sizeof(event.text)));
	/* With an exact copy, ASan sees any read past the message. */
	AUTO_FREE void *exact = copy_exactly((struct iovec){ &event, size });
	return session_reader_accept(&pair.sandbox, exact, size, &problem);
}

void fuzz_one(struct input *input)
{
	pair_begin();
	if (take_below(input, 2)) {
		WORKS(tasks_load(tasks, (struct iovec){ "", 0 }, &problem));
	} else {
		add_task(0);
		add_task(10);
		agent->is_connected = true;
	}
	while (input->left && send_event(input) == 0) {
		if (tasks->is_loading && tasks_load(tasks, (struct iovec){ "", 0 }, &problem) < 0)
			break;
		tasks_pump(tasks);
	}
	FOR_EACH_IN (task, tasks)
		HOLDS(task->outcome.value <= UINT8_MAX && !strchr(task->title, '\x1b'));
	HOLDS(tasks_count_unfinished(tasks) <= WIRE_MAX_TASKS);
	HOLDS(!strchr(agent->console.last_lines, '\x1b'));
}
