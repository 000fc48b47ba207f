/* The session's reading of what an agent sends, and what the supervisor's tasks make of that. */
#include "test.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "session_pair.h"
#include "session_pump.h"
#include "text.h"

static struct vmm_config *const config = &pair.sandbox.record.config;
static struct tasks *const tasks = &pair.sandbox.tasks;
static struct agent *const agent = &pair.guest.agent;
static int guest = -1;
static int outside[3]; /* of the latest task's streams */

static void begin(void)
{
	if (!agent->tasks)
		pair_begin();
}

static int turn(uint64_t deadline_ns)
{
	return pair_turn(deadline_ns, &problem);
}

static struct task_io *io_of(const struct task *task)
{
	return task_table_find(&pair.session.tasks, task->id);
}

static uint64_t reach_of(const struct task *task, enum wire_stream stream)
{
	return io_of(task) ? stream_reach(&io_of(task)->streams.items[stream]) : 0;
}

static int hear(const void *bytes, size_t size)
{
	SUCCEEDS(write(guest, bytes, size));
	return turn(0);
}

static int hear_frame(struct wire_header header, const void *payload)
{
	static uint8_t frame[sizeof(header) + 64 * KIB];

	memcpy(mempcpy(frame, &header, sizeof(header)), payload ?: "", header.size);
	return hear(frame, sizeof(header) + header.size);
}

static struct task *try_to_add(enum command_mode mode, uint64_t output_bytes)
{
	const struct vmm_command command = { .arguments = (const char *[]){ "true", NULL },
					     .output_bytes = output_bytes };
	AUTO_FREE_SPEC struct task_spec spec = { 0 };
	int stdio[3];

	begin();
	SUCCEEDS(fd_make_stdio(stdio, outside, &problem));
	SUCCEEDS(task_spec_of_command(&spec, &command, mode, &(struct vmm_command){ 0 }, &problem));
	struct task *task = tasks_add(tasks, &spec, stdio, &problem);
	if (task)
		task->users++;
	return task;
}

static void greet_with(uint64_t abilities)
{
	begin();
	fd_close(&guest);
	SUCCEEDS(guest = pair_dial());
	SUCCEEDS(hear_frame((struct wire_header){ .type = WIRE_HELLO,
						  .value = WIRE_VERSION,
						  .offset = abilities },
			    NULL));
}

static void greet(void)
{
	greet_with(0);
}

static struct task *start(enum command_mode mode, uint64_t output_bytes)
{
	struct task *task = try_to_add(mode, output_bytes);

	REQUIRE(task);
	greet();
	return task;
}

static int send_output(struct task *task, enum wire_stream stream, const void *bytes, size_t size)
{
	return hear_frame((struct wire_header){ (uint32_t)size, WIRE_DATA, (uint16_t)stream,
						task->id, .offset = reach_of(task, stream) },
			  bytes);
}

static void send_exit(struct task *task, uint32_t status)
{
	for (enum wire_stream stream = WIRE_STDOUT; stream <= WIRE_STDERR; stream++)
		SUCCEEDS(hear_frame((struct wire_header){ 0, WIRE_END, (uint16_t)stream, task->id,
							  .offset = reach_of(task, stream) },
				    NULL));
	SUCCEEDS(hear_frame((struct wire_header){ 0, WIRE_EXIT, 0, task->id, status, 0 }, NULL));
}

TEST(only_one_connection_from_a_privileged_port_reaches_the_supervisor)
{
	begin();
	REQUIRE(agent_answer(agent, 1024) < 0);
	greet();
	REQUIRE(agent_answer(agent, 1022) < 0);
}

TEST(an_agent_of_another_version_is_refused)
{
	begin();
	guest = agent_answer(agent, 1);
	FAILS_WITH(hear_frame((struct wire_header){ .value = 99 }, NULL), "no greeting of version");
}

/* How many frames of TYPE have been sent since this was last asked. LAST gets the last of them. */
static int count_sent(enum wire_type type, struct wire_header *last)
{
	struct wire_header header;
	uint8_t payload[KIB];
	int count = 0;

	while (read(guest, &header, sizeof(header)) == sizeof(header)) {
		REQUIRE(header.size <= sizeof(payload));
		SUCCEEDS(read(guest, payload, header.size));
		count += header.type == type;
		*last = header.type == type ? header : *last;
	}
	return count;
}

TEST_EACH(only_an_agent_that_follows_the_time_is_asked_to_check_it, 2)
{
	struct wire_header sent = { 0 };

	greet_with(round ? WIRE_FOLLOWS_TIME : 0);
	REQUIRE(count_sent(WIRE_CHECK_TIME, &sent) == 0);
	pair.session.agent.time_sync.next_ns = 1;
	SUCCEEDS(turn(0));
	SUCCEEDS(turn(0));
	REQUIRE(count_sent(WIRE_CHECK_TIME, &sent) == round);
}

TEST(an_agent_is_told_the_time_once_for_each_check)
{
	const struct wire_header query = { .type = WIRE_QUERY_TIME, .offset = 77 };
	struct wire_header sent = { 0 };

	greet_with(WIRE_FOLLOWS_TIME);
	SUCCEEDS(hear_frame(query, NULL));
	REQUIRE(count_sent(WIRE_TIME, &sent) == 0);
	greet_with(WIRE_FOLLOWS_TIME); /* a new connection begins a check */
	SUCCEEDS(hear_frame(query, NULL));
	SUCCEEDS(hear_frame(query, NULL));
	REQUIRE(count_sent(WIRE_TIME, &sent) == 1 && sent.offset == 77);
}

static const struct wire_header lies[] = {
	{ .type = WIRE_DATA, .stream = WIRE_STDOUT, .size = UINT32_MAX },
	{ .type = WIRE_DATA, .stream = WIRE_STDOUT, .offset = 1 },
	{ .type = WIRE_DATA, .stream = WIRE_STDIN },
	{ .type = WIRE_DATA, .stream = WIRE_STREAM_COUNT },
	{ .type = WIRE_DATA, .stream = WIRE_STDOUT, .task = 1 },
	{ .type = WIRE_END, .stream = WIRE_STDOUT, .offset = UINT64_MAX },
	{ .type = WIRE_ACK, .stream = WIRE_STDIN, .offset = 1 },
	{ .type = WIRE_ACK, .stream = WIRE_STDERR },
	{ .type = WIRE_EXIT, .value = 256 },
	{ .type = WIRE_START },
	{ .type = WIRE_PONG },
	{ .type = WIRE_LIMIT_COUNTERS },
	{ .type = WIRE_PROGRAM },
	{ .type = UINT16_MAX },
};

TEST_EACH(a_frame_that_breaks_the_rules_ends_the_sandbox, ARRAY_LEN(lies))
{
	start(COMMAND_FOREGROUND, 0);
	FAILS_WITH(hear(&lies[round], sizeof(lies[0])), "broke the protocol");
}

TEST(an_agent_that_ignores_the_window_is_stopped)
{
	static const uint8_t bytes[32 * KIB];
	struct task *task = start(COMMAND_FOREGROUND, 0);

	for (size_t sent = 0; send_output(task, WIRE_STDOUT, bytes, sizeof(bytes)) == 0;
	     sent += sizeof(bytes))
		REQUIRE(sent < 4 * MIB);
	CONTAINS(problem.text, "window");
}

TEST(an_agent_with_no_command_is_not_asked_and_sets_no_timer)
{
	static struct pollset set;

	greet();
	config->agent_timeout_ms = 60;
	pollset_clear(&set);
	agent_watch(agent, &set);
	REQUIRE(set.deadline_ns == CLOCK_NEVER);
	SUCCEEDS(turn(clock_after_ms(2 * config->agent_timeout_ms)));
	REQUIRE(!agent->awaits_pong);
}

TEST(to_connect_again_is_no_answer_to_a_ping)
{
	start(COMMAND_FOREGROUND, 0);
	config->agent_timeout_ms = 60;
	while (!pair.session.agent.sent.ping)
		SUCCEEDS(turn(CLOCK_NEVER));
	uint64_t asked_ns = agent->heard_ns;
	config->agent_timeout_ms = VMM_UNLIMITED;
	greet();
	config->agent_timeout_ms = 60;
	while (turn(CLOCK_NEVER) == 0)
		continue;
	CONTAINS(problem.text, "did not answer for 0.06 s");
	REQUIRE(agent->heard_ns == asked_ns);
}

TEST(output_is_cut_at_the_very_byte_of_its_limit)
{
	struct task *task = start(COMMAND_FOREGROUND, 10);
	char seen[16] = "";

	SUCCEEDS(send_output(task, WIRE_STDERR, "123456", 6));
	SUCCEEDS(send_output(task, WIRE_STDOUT, "abcd", 4));
	REQUIRE(!task->killed);
	SUCCEEDS(send_output(task, WIRE_STDOUT, "e", 1));
	send_exit(task, 0);
	REQUIRE(task->finished && task->outcome.value == 128 + SIGKILL);
	REQUIRE(read(outside[WIRE_STDOUT], seen, sizeof(seen)) == 4);
	ck_assert_str_eq(seen, "abcd");
}

TEST(a_task_whose_guest_has_gone_keeps_its_status_only_if_all_of_it_has_come)
{
	const struct outcome crash = outcome_of(REPLY_ERROR, VMM_ERROR_GUEST, "crash");
	struct task *cut = try_to_add(COMMAND_FOREGROUND, 0), *whole = start(COMMAND_FOREGROUND, 0);
	static const uint8_t bytes[50 * KIB];

	/* More than its pipe can hold, at its widest. */
	for (size_t sent = 0; sent <= WIRE_WINDOW; sent += sizeof(bytes))
		SUCCEEDS(send_output(whole, WIRE_STDOUT, bytes, sizeof(bytes)));
	send_exit(whole, 7);
	SUCCEEDS(hear_frame((struct wire_header){ .type = WIRE_EXIT, .task = cut->id }, NULL));
	REQUIRE(!whole->finished && !cut->finished);
	task_orphan(whole, &crash);
	task_orphan(cut, &crash);
	REQUIRE(whole->outcome.kind == REPLY_EXIT && whole->outcome.value == 7);
	REQUIRE(cut->outcome.kind == REPLY_ERROR);
}

TEST(one_task_too_many_is_refused_until_another_has_finished)
{
	for (int i = 0; i < WIRE_MAX_TASKS; i++) {
		REQUIRE(try_to_add(COMMAND_FOREGROUND, 0));
		FOR_EACH (fd, outside)
			fd_close(fd);
		SUCCEEDS(turn(0));
	}
	REQUIRE(!try_to_add(COMMAND_FOREGROUND, 0));
	CONTAINS(problem.text, "128 commands");
	greet();
	send_exit(tasks->items[5], 0);
	REQUIRE(try_to_add(COMMAND_FOREGROUND, 0));
}

TEST(only_the_last_background_commands_are_kept)
{
	for (int i = 0; i < TASKS_MAX_KEPT + 10; i++) {
		struct task *task = start(COMMAND_BACKGROUND, 0);

		task->users = 0;
		send_exit(task, 0);
		FOR_EACH (fd, outside)
			fd_close(fd);
	}
	REQUIRE(tasks->count == TASKS_MAX_KEPT && !tasks_find(tasks, 9) && tasks_find(tasks, 10));
}

/* Each byte is the low bits of its offset's page, so that a reader can tell where it is. */
static bool offer_page(struct task *task)
{
	struct stream *stream = &io_of(task)->streams.items[WIRE_STDOUT];
	uint8_t page[4 * KIB];

	if (ring_free_bytes(&stream->window) < sizeof(page))
		return false;
	memset(page, (int)(stream_reach(stream) / sizeof(page) % 251), sizeof(page));
	SUCCEEDS(send_output(task, WIRE_STDOUT, page, sizeof(page)));
	return true;
}

TEST(a_backlog_waits_for_its_fastest_reader_and_for_no_other)
{
	struct task *task = start(COMMAND_BACKGROUND, 0);
	int fast_ends[2], slow_ends[2];
	uint8_t page[4 * KIB];
	size_t offered = 0;

	make_sockets(SOCK_STREAM, fast_ends);
	make_sockets(SOCK_STREAM, slow_ends);
	struct client fast = { 0 }, slow = { 0 };
	client_attach(&fast, WAIT_ATTACHED, task, (int[]){ dup(0), fast_ends[0], dup(2) }, false);
	client_attach(&slow, WAIT_ATTACHED, task, (int[]){ dup(0), slow_ends[0], dup(2) }, false);
	do
		REQUIRE(++offered < 1000);
	while (offer_page(task));
	const struct attachment *attached = pair.session.attachments.items;
	REQUIRE(!attached[0].readers[0].missed && !attached[1].readers[0].missed);

	for (size_t got = 0; got < 4 * MIB; offer_page(task)) {
		ssize_t size = read(fast_ends[1], page, sizeof(page));

		for (ssize_t i = 0; i < size; i++, got++)
			REQUIRE(page[i] == got / sizeof(page) % 251);
		SUCCEEDS(turn(0));
	}
	REQUIRE(!attached[0].readers[0].missed && attached[1].readers[0].missed > 2 * MIB);
}

TEST_EACH(no_run_of_frames_breaks_the_session, 4)
{
	unsigned accepted = 0, refused = 0, finished = 0;
	struct task *task = start(COMMAND_FOREGROUND, 0);

	for (int step = 0; step < 5000; step++) {
		struct {
			struct wire_header header;
			uint8_t payload[1000];
		} frame = { .header = { .size = (uint32_t)random_below(BIT(random_below(10))),
					.type = (uint16_t)random_below(WIRE_LIMIT_COUNTERS + 2),
					.stream = (uint16_t)random_below(5),
					.task = task->id - !random_below(20),
					.value = (uint32_t)random_below(300),
					.offset = random_below(2) *
						  random_below(BIT(random_below(12))) } };

		random_fill(frame.payload, frame.header.size);
		if (hear(&frame, sizeof(frame.header) + frame.header.size - !random_below(200)) ==
		    0) {
			accepted++;
		} else {
			refused++;
			greet();
		}
		REQUIRE(task->outcome.value <= UINT8_MAX);
		if (!random_below(200)) {
			greet();
			send_exit(task, 0);
		}
		if (!task->finished)
			continue;
		finished++;
		task->users = 0;
		FOR_EACH (fd, outside)
			fd_close(fd);
		task = start(COMMAND_FOREGROUND, random_below(2) * 300);
	}
	REQUIRE(accepted > 100 && refused > 100 && finished > 2);
}

static void send_frozen(uint32_t request)
{
	const char payload[sizeof(struct wire_boot_id)] = { 0 };

	SUCCEEDS(hear_frame(
		(struct wire_header){ sizeof(payload), WIRE_FROZEN, .task = request, 1 }, payload));
}

TEST(a_late_answer_to_one_freeze_does_not_pass_for_that_of_the_next)
{
	greet_with(WIRE_PREPARES_CLONES);
	cloning_ask(&agent->cloning, WIRE_FREEZE);
	uint32_t first = agent->cloning.number;
	cloning_ask(&agent->cloning, WIRE_THAW);
	cloning_ask(&agent->cloning, WIRE_FREEZE);
	send_frozen(first);
	REQUIRE(cloning_awaits_answer(&agent->cloning));
	send_frozen(agent->cloning.number);
	REQUIRE(!cloning_awaits_answer(&agent->cloning) && agent->cloning.answer.has_succeeded);
}

TEST(a_thaw_is_repeated_on_a_new_connection_and_never_sent_to_an_old_agent)
{
	struct wire_header last;

	greet_with(WIRE_PREPARES_CLONES);
	cloning_ask(&agent->cloning, WIRE_THAW);
	SUCCEEDS(turn(0));
	REQUIRE(count_sent(WIRE_THAW, &last) == 1);
	greet_with(WIRE_PREPARES_CLONES);
	REQUIRE(count_sent(WIRE_THAW, &last) == 1);
	greet();
	REQUIRE(count_sent(WIRE_THAW, &last) == 0);
}

TEST(the_list_of_free_pages_cannot_outgrow_the_guests_memory)
{
	static const uint64_t offsets[] = { 0, 2047, 2048, GIB, UINT64_MAX };

	greet_with(WIRE_PREPARES_CLONES);
	SUCCEEDS(cloning_list_free(&agent->cloning, 64 * MIB, &problem));
	FOR_EACH (offset, offsets)
		SUCCEEDS(hear_frame((struct wire_header){ 4, WIRE_FREE_PAGES,
							  .task = agent->cloning.number,
							  .offset = *offset },
				    "full"));
	REQUIRE(lseek(agent->cloning.free_pages, 0, SEEK_END) == 2048);
}

TEST(the_console_keeps_only_its_last_lines)
{
	begin();
	for (int line = 1; line <= 5000; line++) {
		SUCCEEDS(dprintf(pair.console, "line %d\x1b\r\n", line));
		SUCCEEDS(turn(0));
	}
	console_report(&pair.session.console, "line 49", SESSION_PANIC);
	console_report(&pair.session.console, "line 10", SESSION_PANIC);
	ck_assert_str_eq(agent->console.panic.text, "99\x1b");
	console_close(&pair.session.console);
	REQUIRE(text_after(agent->console.last_lines, "line 4961\\x1b\nline 4962"));
	CONTAINS(agent->console.last_lines, "line 5000\\x1b\n");
}

/* Task 0 has been sent and has no limit on its output. Task 1 is held. */
static const struct {
	uint32_t kind, id;
	size_t body_bytes;
	uint32_t body[2];
} forgeries[] = {
	{ SESSION_EVENT_KINDS, 0, 0, { 0 } },
	{ SESSION_PONG, 1, 1, { 0 } },
	{ SESSION_CONSOLE_LINE, 1, 0, { 0 } },
	{ SESSION_CONSOLE_LINE, 1, 4, { UINT32_MAX } },
	{ SESSION_CONSOLE_LINE, 1, KIB + 1, { 0 } },
	{ SESSION_ANSWER, 0, 1, { 0 } },
	{ SESSION_SAVED_HEAD, 0, sizeof(struct session_saved_head), { 0 } },
	{ SESSION_SAVED_NAME, 0, sizeof(struct session_saved_name), { 0 } },
	{ SESSION_TASK_STATUS, 2, sizeof(struct session_status), { 0 } },
	{ SESSION_TASK_STATUS, 0, sizeof(struct session_status), { STATUS_TASK_EXITED, 256 } },
	{ SESSION_TASK_STATUS, 0, sizeof(struct session_status), { STATUS_TASK_OVER_LIMIT } },
	{ SESSION_TASK_STATUS, 1, sizeof(struct session_status), { STATUS_TASK_EXITED } },
	{ SESSION_TASK_OUTPUT, 1, offsetof(struct session_output, text) + 1, { 0 } },
};

TEST_EACH(an_event_that_no_sound_session_would_send_is_refused, ARRAY_LEN(forgeries))
{
	static struct session_event event;

	start(COMMAND_FOREGROUND, 0);
	try_to_add(COMMAND_FOREGROUND, 0)->held = true;
	event.kind = forgeries[round].kind;
	event.id = forgeries[round].id;
	memcpy(event.text, forgeries[round].body, sizeof(forgeries[round].body));
	FAILS_WITH(session_reader_accept(&pair.sandbox, &event,
					 SESSION_EVENT_HEADER_BYTES + forgeries[round].body_bytes,
					 &problem),
		   "malformed");
}

TEST(a_session_that_keeps_a_task_past_its_time_limit_is_ended)
{
	struct task *task = start(COMMAND_FOREGROUND, 0);
	uint64_t *deadlines[] = { &task->deadline_ns, &task->kill_deadline_ns,
				  &task->drain_deadline_ns };

	/* The session gets no turn. Each deadline must have been set by the one before. */
	task->deadline_ns = 0;
	FOR_EACH (deadline, deadlines) {
		REQUIRE(**deadline <= clock_after_ms(SESSION_TIMEOUT_MS));
		**deadline = 0;
		tasks_pump(tasks);
	}
	CONTAINS(tasks->session.failure.why.text, "did not answer in time");
	pair.sandbox.guest = NULL;
	session_pump(&pair.sandbox);
	tasks_pump(tasks);
	REQUIRE(task->finished && task->outcome.kind == REPLY_TIMEOUT);
}

TEST_EACH(input_that_waits_for_the_guest_is_saved_whole_and_in_order, 2)
{
	const struct vmm_command command = { .arguments = (const char *[]){ "cat", NULL },
					     .keep_input = true };
	AUTO_FREE_SPEC struct task_spec spec = { 0 };
	static uint8_t input[MIB], waiting[MIB];
	size_t fed = 0, size;

	greet();
	SUCCEEDS(task_spec_of_command(&spec, &command, COMMAND_BACKGROUND, &command, &problem));
	struct task *task = tasks_add(tasks, &spec, NULL, &problem);
	random_fill(input, sizeof(input));
	for (ssize_t more = 0; more >= 0;) {
		fed += (size_t)more;
		SUCCEEDS(turn(0));
		more = write(io_of(task)->input, input + fed, sizeof(input) - fed);
	}
	if (round)
		task_io_end_input(io_of(task));
	/* The second save finds what the first has put back. */
	close(pair_save(&problem));
	AUTO_FREE char *saved = fd_read_all(pair_save(&problem), MIB, &size);
	SUCCEEDS(pair_load((struct iovec){ saved, size }, &problem));

	int pipe = io_of(tasks->items[0])->streams.items[WIRE_STDIN].fd;
	REQUIRE(fed > WIRE_WINDOW && read(pipe, waiting, MIB) == (ssize_t)(fed - WIRE_WINDOW));
	REQUIRE(memcmp(waiting, input + WIRE_WINDOW, fed - WIRE_WINDOW) == 0);
	REQUIRE(read(pipe, waiting, 1) == (round ? 0 : -1));
}

TEST(a_task_that_is_killed_after_its_turn_gets_another_at_once)
{
	struct task *task = start(COMMAND_FOREGROUND, 0);
	static struct pollset set;

	task_kill(task);
	for (int is_told = 0; is_told < 2; is_told++) {
		pollset_clear(&set);
		tasks_watch(tasks, &set);
		REQUIRE(set.deadline_ns == (is_told ? task->kill_deadline_ns : 0));
		tasks_pump(tasks);
	}
	REQUIRE(task->sent_control.flags & CONTROL_TASK_KILL);
}
