/*
 * The supervisor's side of a guest: the agent's frames, the console, and the ledger that a snapshot
 * brings. All that they put in the log must be JSON.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"
#include "console.h"
#include "fd.h"
#include "fuzz.h"
#include "ledger.h"

static struct vmm_config config = { .agent_timeout_ms = VMM_UNLIMITED };
static struct events events;
static struct tasks tasks = { .events = &events };
static struct names names;
static struct agent agent;
static struct console console;
static int guest = -1, guest_console, outside[3] = { -1, -1, -1 };

__typeof__(events_record) __wrap_events_record;
__typeof__(events_record_limit) __wrap_events_record_limit;
__typeof__(events_have_room) __wrap_events_have_room;

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int __wrap_events_record(struct events *log, enum event event, json_t *details, struct error *err)
{
	AUTO_FREE char *text = json_dumps(details, JSON_SAFELY);

	HOLDS(!details || (text && !strpbrk(text, "\n\x1b")));
	json_decref(details);
	return 0;
}

void __wrap_events_record_limit(struct events *log, const char *limit, json_t *task)
{
	json_decref(task);
}

bool __wrap_events_have_room(struct events *log, enum event event)
{
	return true;
}

/* NOLINTEND(misc-unused-parameters) */

static int turn(void)
{
	static struct pollset set;

	pollset_clear(&set);
	pollset_add_deadline(&set, 0);
	agent_watch(&agent, &set);
	tasks_watch(&tasks, &set);
	console_watch(&console, &set);
	pollset_wait(&set);
	console_pump(&console);
	if (agent_hear(&agent, &problem) < 0)
		return -1;
	agent_speak(&agent);
	tasks_pump(&tasks, &agent.link, agent.strain);
	drain(guest);
	return 0;
}

static void say(struct wire_header header, struct iovec payload)
{
	header.size = (uint32_t)payload.iov_len;
	(void)!writev(guest, (struct iovec[]){ { &header, sizeof(header) }, payload }, 2);
}

static void dial(void)
{
	fd_close(&guest);
	link_attach(&agent.link, -1);
	WORKS(guest = agent_answer(&agent, 1));
	fd_set_nonblocking(guest);
	say((struct wire_header){ .type = WIRE_HELLO,
				  .value = WIRE_VERSION,
				  .offset = WIRE_FOLLOWS_TIME },
	    (struct iovec){ "", 0 });
}

static void add_task(struct input *input)
{
	enum command_mode mode = take_below(input, 2) ? COMMAND_BACKGROUND : COMMAND_FOREGROUND;
	const struct vmm_command command = { .arguments = (const char *[]){ "true", NULL },
					     .output_bytes = take(input, 1) };
	AUTO_FREE_SPEC struct task_spec spec = { 0 };
	int stdio[3];

	if (tasks.count > 8)
		return;
	WORKS(fd_make_stdio(stdio, outside, &problem));
	FOR_EACH (fd, outside)
		fd_set_nonblocking(*fd);
	WORKS(task_spec_of_command(&spec, &command, mode, &(struct vmm_command){ 0 }, &problem));
	tasks_add(&tasks, &spec, stdio, &problem);
}

static void send_frame(struct input *input, struct task *task)
{
	struct wire_header header = { .type = (uint16_t)take_below(input, WIRE_THAW + 2) };

	header.stream = (uint16_t)take_below(input, WIRE_STREAM_COUNT + 1);
	header.task = task ? task->id : (uint32_t)take_number(input);
	header.value = (uint32_t)take_number(input);
	if (task && header.stream < WIRE_STREAM_COUNT)
		header.offset = stream_reach(&task->bundle.streams[header.stream]);
	header.offset -= take_number(input);
	if (header.type == WIRE_FROZEN)
		cloning_freeze(&agent.cloning);
	if (header.type == WIRE_FREE_PAGES)
		WORKS(cloning_list_free(&agent.cloning, 64 * MIB, &problem));
	if (header.type == WIRE_FROZEN || header.type == WIRE_FREE_PAGES)
		header.task = agent.cloning.request.task;
	say(header, take_piece(input));
}

/* What one supervisor has saved, the next must be able to load. */
static void hand_over(void)
{
	AUTO_CLOSE int file = ledger_save(&tasks, &names, &problem);
	size_t size;
	AUTO_FREE char *ledger = fd_read_all(file, GIB, &size);

	HOLDS(ledger && tasks_drop_all(&tasks));
	WORKS(ledger_load((struct iovec){ ledger, size }, &tasks, &names, &problem));
	dial();
}

static void step(struct input *input)
{
	uint64_t choice = take(input, 1);
	struct task *task = choice / 16 < tasks.count ? tasks.items[choice / 16] : NULL;
	struct iovec piece = choice % 16 < 4 ? take_piece(input) : (struct iovec){ 0 };
	char text[256];

	switch (choice % 16) {
	case 0:
	case 1:
	case 2:
		(void)!writev((int[]){ guest, guest_console, outside[0] }[choice % 16], &piece, 1);
		break;
	case 3:
		piece.iov_base = copy_exactly(piece);
		if (tasks_drop_all(&tasks))
			ledger_load(piece, &tasks, &names, &problem);
		free(piece.iov_base);
		dial();
		break;
	case 4:
		add_task(input);
		break;
	case 5:
		dial();
		break;
	case 6:
		drain(outside[1]);
		drain(outside[2]);
		break;
	case 7:
		if (task && !task->finished)
			take_below(input, 2) ? task_kill(task) : task_abandon(task, "");
		break;
	case 8:
		hand_over();
		break;
	case 9:
		console_last_lines(&console, text, sizeof(text));
		HOLDS(!strchr(text, '\x1b'));
		console_find(&console, WIRE_BOOT_FAILURE, text, sizeof(text));
		break;
	default:
		send_frame(input, task);
	}
}

void fuzz_one(struct input *input)
{
	names_init(&names);
	WORKS(agent_open(&agent, &tasks, &config, &problem));
	WORKS(guest_console =
		      console_open(&console, -1, open("/dev/null", O_WRONLY), &events, &problem));
	fd_set_nonblocking(guest_console);
	dial();
	while (turn() == 0 && input->left)
		step(input);
	FOR_EACH_IN (task, &tasks)
		task_flush_transcripts(task);
}
