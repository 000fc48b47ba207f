/* A stream from one end of a link to the other. */
#include "test.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "pages.h"
#include "stream.h"

struct side {
	struct link link;
	struct stream stream;
	uint8_t window[WIRE_WIDE_WINDOW];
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

static void open_side(struct side *side, bool is_sender, size_t window_bytes)
{
	int ends[2];

	SUCCEEDS(pipe2(ends, O_NONBLOCK));
	*side = (struct side){ .far_end = -1, .pipe = ends[is_sender] };
	SUCCEEDS(link_open(&side->link, &problem));
	stream_open(&side->stream, 0, WIRE_STDOUT, is_sender, ends[!is_sender],
		    (struct iovec){ side->window, window_bytes });
	reconnect(side);
}

#define PAIRINGS 4

/* Each end is narrow or wide, by one bit of PAIRING. */
static void open_sides(int pairing)
{
	open_side(&sender, true, pairing & 1 ? WIRE_WIDE_WINDOW : WIRE_WINDOW);
	open_side(&receiver, false, pairing & 2 ? WIRE_WIDE_WINDOW : WIRE_WINDOW);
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
	link_trim(&side->link);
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

	open_sides(round);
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

	for (int i = 0; i < 8000; i++, exchange())
		total += write(sender.pipe, bytes, sizeof(bytes)) > 0 ? sizeof(bytes) : 0;
	return total;
}

TEST_EACH(a_reader_that_stalls_holds_the_writer_back_and_one_that_leaves_ends_it, PAIRINGS)
{
	open_sides(round);
	size_t total = flood();
	size_t ours = sender.stream.window.capacity, theirs = receiver.stream.window.capacity;
	/* The narrower window, and two pipes that may each have grown as wide as their end's. */
	REQUIRE(sender.stream.window.used == MIN(ours, theirs));
	REQUIRE(total <= MIN(ours, theirs) + ours + theirs);
	close(receiver.pipe);
	flood();
	REQUIRE(write(sender.pipe, "", 1) < 0 && errno == EPIPE);
}

TEST_EACH(a_receiver_that_claims_a_huge_window_gets_only_the_senders, 2)
{
	open_sides(round);
	const struct wire_frame lie = { { .type = WIRE_ACK, .value = UINT32_MAX }, NULL };
	SUCCEEDS(stream_accept(&sender.stream, &lie, &problem));
	link_attach(&sender.link, -1);
	flood();
	REQUIRE(sender.stream.window.used == sender.stream.window.capacity);
}

TEST(a_link_that_is_trimmed_keeps_little_memory)
{
	unsigned char is_resident[WIRE_WINDOW / PAGE_BYTES];

	open_sides(0);
	memset(receiver.link.in.data, 1, WIRE_WINDOW);
	link_trim(&receiver.link);
	SUCCEEDS(mincore(receiver.link.in.data, WIRE_WINDOW, is_resident));
	REQUIRE(!memchr(is_resident + 1, 1, sizeof(is_resident) - 1));
}

TEST(a_pipe_is_widened_only_once_it_has_been_full)
{
	static const uint8_t bytes[WIRE_WINDOW];

	open_sides(0);
	int narrow = fcntl(sender.pipe, F_GETPIPE_SZ);
	REQUIRE(narrow < (int)WIRE_WINDOW && write(sender.pipe, bytes, 1) == 1);
	for (int i = 0; i < 100; i++)
		exchange();
	REQUIRE(fcntl(sender.pipe, F_GETPIPE_SZ) == narrow);
	REQUIRE(fcntl(receiver.pipe, F_GETPIPE_SZ) == narrow);
	REQUIRE(write(sender.pipe, bytes, sizeof(bytes)) == narrow);
	for (int i = 0; i < 100; i++)
		exchange();
	REQUIRE(fcntl(sender.pipe, F_GETPIPE_SZ) == WIRE_WINDOW);
	REQUIRE(fcntl(receiver.pipe, F_GETPIPE_SZ) == WIRE_WINDOW);
}

TEST(a_finished_sender_ends_though_its_writer_stays)
{
	char seen[16] = "";

	open_sides(0);
	SUCCEEDS(write(sender.pipe, "mine, and not mine", 18));
	stream_finish(&sender.stream, 4);
	while (!stream_is_over(&receiver.stream))
		exchange();
	SUCCEEDS(read(receiver.pipe, seen, sizeof(seen) - 1));
	ck_assert_str_eq(seen, "mine");
}
