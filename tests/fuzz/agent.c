/*
 * The session's side of a guest: the agent's frames, the console, and the saved task state that a
 * snapshot brings. The supervisor must accept all that the session reports of a guest.
 */
#include <unistd.h>

#include "../unit/session_pair.h"
#include "fd.h"
#include "fuzz.h"

static struct tasks *const tasks = &pair.sandbox.tasks;
static struct agent *const agent = &pair.guest.agent;
static int guest = -1, outside[3] = { -1, -1, -1 };

static int turn(void)
{
	int result = pair_turn(0, &problem);

	drain(guest);
	return result;
}

static void say(struct wire_header header, struct iovec payload)
{
	header.size = (uint32_t)payload.iov_len;
	(void)!writev(guest, (struct iovec[]){ { &header, sizeof(header) }, payload }, 2);
}

static void dial(void)
{
	fd_close(&guest);
	WORKS(guest = pair_dial());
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

	if (tasks->count > 8)
		return;
	WORKS(fd_make_stdio(stdio, outside, &problem));
	FOR_EACH (fd, outside)
		fd_set_nonblocking(*fd);
	WORKS(task_spec_of_command(&spec, &command, mode, &(struct vmm_command){ 0 }, &problem));
	tasks_add(tasks, &spec, stdio, &problem);
}

static void send_frame(struct input *input, struct task *task)
{
	struct wire_header header = { .type = (uint16_t)take_below(input, WIRE_THAW + 2) };

	header.stream = (uint16_t)take_below(input, WIRE_STREAM_COUNT + 1);
	header.task = task ? task->id : (uint32_t)take_number(input);
	header.value = (uint32_t)take_number(input);
	struct task_io *io = task_table_find(&pair.session.tasks, header.task);
	if (io && header.stream < WIRE_STREAM_COUNT)
		header.offset = stream_reach(&io->streams.items[header.stream]);
	header.offset -= take_number(input);
	if (header.type == WIRE_FROZEN)
		cloning_ask(&agent->cloning, WIRE_FREEZE);
	if (header.type == WIRE_FREE_PAGES)
		WORKS(cloning_list_free(&agent->cloning, 64 * MIB, &problem));
	if (header.type == WIRE_FROZEN || header.type == WIRE_FREE_PAGES)
		header.task = agent->cloning.number;
	say(header, take_piece(input));
}

/* What one session has saved, the next must be able to load. */
static void hand_over(void)
{
	AUTO_CLOSE int file = pair_save(&problem);
	size_t size;
	AUTO_FREE char *saved = fd_read_all(file, GIB, &size);

	HOLDS(saved);
	WORKS(pair_load((struct iovec){ saved, size }, &problem));
	dial();
}

static void step(struct input *input)
{
	uint64_t choice = take(input, 1);
	struct task *task = choice / 16 < tasks->count ? tasks->items[choice / 16] : NULL;
	struct iovec piece = choice % 16 < 4 ? take_piece(input) : (struct iovec){ 0 };

	switch (choice % 16) {
	case 0:
	case 1:
	case 2:
		(void)!writev((int[]){ guest, pair.console, outside[0] }[choice % 16], &piece, 1);
		break;
	case 3:
		piece.iov_base = copy_exactly(piece);
		pair_load(piece, &problem);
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
		fd_close(&pair.console);
		break;
	default:
		send_frame(input, task);
	}
}

void fuzz_one(struct input *input)
{
	pair_begin();
	dial();
	while (turn() == 0 && input->left)
		step(input);
	agent_end(agent, false);
	turn();
	HOLDS(session_has_answered(&tasks->session) && !strchr(agent->console.last_lines, '\x1b'));
}
