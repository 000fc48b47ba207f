/* The streams, and the supervisor's reading of what an agent sends. */
#include "test.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "task.h"

struct side {
	struct link link;
	struct stream stream;
	int far_end; /* of its connection; the test carries the bytes between the two */
	int pipe;    /* the other end of the stream's descriptor */
};

static struct side sender, receiver;
static struct pollset set;

static void reconnect(struct side *side)
{
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	fd_close(&side->far_end);
	side->far_end = ends[0];
	link_attach(&side->link, ends[1]);
	stream_resume(&side->stream);
}

static void open_side(struct side *side, bool is_sender)
{
	int ends[2];

	SUCCEEDS(pipe2(ends, O_NONBLOCK));
	*side = (struct side){ .far_end = -1, .pipe = ends[is_sender] };
	SUCCEEDS(link_open(&side->link, &problem));
	SUCCEEDS(stream_open(&side->stream, 0, WIRE_STDOUT, is_sender, ends[!is_sender], &problem));
	reconnect(side);
}

static void turn(struct side *side)
{
	struct wire_frame frame;

	pollset_clear(&set);
	pollset_add_deadline(&set, 0);
	link_watch(&side->link, &set);
	stream_watch(&side->stream, &set);
	pollset_wait(&set);
	link_pump(&side->link);
	while (link_receive(&side->link, &frame, &problem) > 0)
		SUCCEEDS(stream_accept(&side->stream, &frame, &problem));
	stream_pump(&side->stream, &side->link);
}

static void carry(const struct side *from, const struct side *to, size_t most)
{
	static uint8_t bytes[128 * KIB];
	ssize_t size = recv(from->far_end, bytes, most, MSG_PEEK);

	size = size > 0 ? write(to->far_end, bytes, (size_t)size) : 0;
	if (size > 0)
		REQUIRE(read(from->far_end, bytes, (size_t)size) == size);
}

static void exchange(void)
{
	turn(&sender);
	carry(&sender, &receiver, 1 + random_below(BIT(random_below(18))));
	turn(&receiver);
	carry(&receiver, &sender, 1 + random_below(40));
}

TEST_EACH(a_stream_dropped_at_any_byte_loses_and_repeats_nothing, 12)
{
	static uint8_t sent[2 * MIB], seen[sizeof(sent) + 1];
	size_t sent_size = 0, seen_size = 0, drops = 0;

	open_side(&sender, true);
	open_side(&receiver, false);
	random_fill(sent, sizeof(sent));
	for (ssize_t size = -1; size; exchange()) {
		size = write(sender.pipe, sent + sent_size,
			     random_below(1 + MIN(sizeof(sent) - sent_size, 50000)));
		sent_size += (size_t)MAX(size, 0);
		if (sent_size == sizeof(sent))
			fd_close(&sender.pipe);
		size = read(receiver.pipe, seen + seen_size,
			    1 + random_below(MIN(sizeof(seen) - seen_size, 50000)));
		seen_size += (size_t)MAX(size, 0);
		if (!random_below(20)) {
			reconnect(&sender);
			reconnect(&receiver);
			drops++;
		}
	}
	REQUIRE(drops > 5 && seen_size == sizeof(sent) && memcmp(seen, sent, seen_size) == 0);
}

/* Returns how much the sender took before it stopped taking any. */
static size_t flood(void)
{
	static const uint8_t bytes[4096];
	size_t total = 0;

	for (int i = 0; i < 2000; i++, exchange())
		total += write(sender.pipe, bytes, sizeof(bytes)) > 0 ? sizeof(bytes) : 0;
	return total;
}

TEST(a_reader_that_stalls_holds_the_writer_back_and_one_that_leaves_ends_it)
{
	open_side(&sender, true);
	open_side(&receiver, false);
	size_t pipes = 2 * (size_t)fcntl(sender.pipe, F_GETPIPE_SZ), total = flood();
	REQUIRE(total >= WIRE_WINDOW && total <= WIRE_WINDOW + pipes);
	close(receiver.pipe);
	flood();
	REQUIRE(write(sender.pipe, "", 1) < 0 && errno == EPIPE);
}

TEST(a_finished_sender_ends_though_its_writer_stays)
{
	char seen[16] = "";

	open_side(&sender, true);
	open_side(&receiver, false);
	SUCCEEDS(write(sender.pipe, "mine, and not mine", 18));
	stream_finish(&sender.stream, 4);
	while (!stream_is_over(&receiver.stream))
		exchange();
	SUCCEEDS(read(receiver.pipe, seen, sizeof(seen) - 1));
	ck_assert_str_eq(seen, "mine");
}

static struct task task;
static int agent = -1;

static int hear(const void *bytes, size_t size)
{
	SUCCEEDS(write(agent, bytes, size));
	pollset_clear(&set);
	pollset_add_deadline(&set, 0);
	task_watch(&task, &set);
	pollset_wait(&set);
	return task_pump(&task, &problem);
}

static void open_task(void)
{
	const struct vmm_command command = { .arguments = (const char *[]){ "true", NULL } };
	int stdio[3], ends[2];

	FOR_EACH (fd, stdio) {
		make_sockets(SOCK_STREAM, ends);
		*fd = ends[0];
	}
	SUCCEEDS(task_open(&task, &command, stdio, &problem));
}

static void greet(void)
{
	fd_close(&agent);
	link_attach(&task.link, -1);
	SUCCEEDS(agent = task_answer(&task, 1023));
	SUCCEEDS(hear(&(struct wire_header){ .type = WIRE_HELLO, .value = WIRE_VERSION },
		      sizeof(struct wire_header)));
}

TEST(only_one_connection_from_a_privileged_port_reaches_the_supervisor)
{
	open_task();
	REQUIRE(task_answer(&task, 1024) < 0);
	greet();
	REQUIRE(task_answer(&task, 1022) < 0);
}

TEST(an_agent_of_another_version_is_refused)
{
	open_task();
	agent = task_answer(&task, 1);
	FAILS_WITH(hear(&(struct wire_header){ .value = 99 }, sizeof(struct wire_header)),
		   "no greeting of version");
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
	{ .type = UINT16_MAX },
};

TEST_EACH(a_frame_that_breaks_the_rules_ends_the_sandbox, ARRAY_LEN(lies))
{
	open_task();
	greet();
	FAILS_WITH(hear(&lies[round], sizeof(lies[0])), "broke the protocol");
}

TEST(an_agent_that_ignores_the_window_is_stopped)
{
	static struct {
		struct wire_header header;
		uint8_t payload[32 * KIB];
	} frame = { .header = { .type = WIRE_DATA,
				.stream = WIRE_STDOUT,
				.size = sizeof(frame.payload) } };

	open_task();
	greet();
	for (; hear(&frame, sizeof(frame)) == 0; frame.header.offset += sizeof(frame.payload))
		REQUIRE(frame.header.offset < 4 * MIB);
	CONTAINS(problem.text, "window");
}

TEST_EACH(no_run_of_frames_breaks_the_supervisor, 4)
{
	unsigned accepted = 0, refused = 0;

	open_task();
	greet();
	for (int step = 0; step < 5000; step++) {
		struct {
			struct wire_header header;
			uint8_t payload[1000];
		} frame = { .header = { .size = (uint32_t)random_below(sizeof(frame.payload)),
					.type = (uint16_t)random_below(10),
					.stream = (uint16_t)random_below(5),
					.value = (uint32_t)random_below(300),
					.offset = random_below(BIT(random_below(20))) } };

		random_fill(frame.payload, frame.header.size);
		if (hear(&frame, sizeof(frame.header) + frame.header.size - !random_below(50)) ==
		    0) {
			accepted++;
		} else {
			refused++;
			greet();
		}
		REQUIRE(strlen(task.reason) < sizeof(task.reason) && task.status <= UINT8_MAX);
	}
	REQUIRE(accepted > 100 && refused > 100);
}
