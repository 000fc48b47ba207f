/* The gateway's TCP, with a clock that the tests turn. tests/host tests it against Linux's. */
#include "tcp.h"
#include "test.h"

#define MSS 1000
#define GUEST_FIRST (UINT32_MAX - 500) /* so that its sequence numbers soon wrap around */
#define SEGMENTS(count) ((size_t)(count)*MSS)

static struct tcp tcp;
static uint64_t now_ns = NS_PER_S;
static uint32_t own_first;
static uint8_t text[2 * TCP_BUFFER_BYTES], delivered[2 * TCP_BUFFER_BYTES];
static size_t queued_size, delivered_size, sink_room = SIZE_MAX;
static struct packet last;
static bool may_be_large;

static size_t sink(struct tcp *from, const void *data, size_t size)
{
	(void)from;
	size = MIN(size, sink_room);
	memcpy(delivered + delivered_size, data, size);
	delivered_size += size;
	sink_room -= size;
	return size;
}

/* Returns how many segments were due. `last` counts its numbers from each stream's first byte. */
static unsigned flush(void)
{
	unsigned count = 0;

	for (struct packet next; tcp_next_segment(&tcp, &next, may_be_large, now_ns); count++) {
		last = next;
		last.sequence -= own_first + 1;
		last.acknowledged -= GUEST_FIRST + 1;
		REQUIRE(!last.payload_size ||
			memcmp(last.payload, text + last.sequence, last.payload_size) == 0);
	}
	return count;
}

static bool offer(uint8_t flags, size_t at, size_t size, size_t acknowledged, uint16_t window)
{
	const struct packet segment = { .sequence = GUEST_FIRST + 1 + (uint32_t)at,
					.acknowledged = own_first + 1 + (uint32_t)acknowledged,
					.flags = flags,
					.window = window,
					.payload = size ? text + at : NULL,
					.payload_size = size };

	return tcp_receive(&tcp, &segment, sink, now_ns);
}

/* These three return how many segments they have caused. */

static unsigned send_text(size_t at, size_t size, uint8_t flags)
{
	REQUIRE(offer(TH_ACK | flags, at, size, 0, UINT16_MAX));
	return flush();
}

static unsigned acknowledge(size_t size, uint16_t window)
{
	REQUIRE(offer(TH_ACK, tcp.in.next - GUEST_FIRST - 1, 0, size, window));
	return flush();
}

static unsigned queue(size_t size)
{
	memcpy(tcp_buffer_reserve(&tcp.out.bytes).iov_base, text + queued_size, size);
	queued_size += size;
	tcp_queue(&tcp, size);
	return flush();
}

/* Returns how many milliseconds it took. */
static uint64_t await_deadline(unsigned segment_count)
{
	uint64_t start_ns = now_ns;

	now_ns = tcp_deadline(&tcp) - 1;
	REQUIRE(!flush());
	now_ns++;
	REQUIRE(flush() == segment_count);
	return (now_ns - start_ns) / NS_PER_MS;
}

static void receive_syn(struct packet syn)
{
	random_fill(text, sizeof(text));
	syn.sequence = GUEST_FIRST;
	tcp_accept(&tcp, &syn, now_ns);
	own_first = tcp.out.oldest;
	REQUIRE(flush() == 1 && last.flags == (TH_SYN | TH_ACK) && !last.acknowledged);
	REQUIRE(last.has_scale == syn.has_scale);
}

/* The round trip takes a millisecond. */
static void establish_with(struct packet syn)
{
	receive_syn(syn);
	now_ns += NS_PER_MS;
	REQUIRE(!acknowledge(0, UINT16_MAX) && tcp.state == TCP_ESTABLISHED);
}

static void establish(void)
{
	establish_with((struct packet){ .mss = MSS, .has_scale = true });
}

TEST(a_scaled_window_takes_a_whole_buffer_in_large_segments)
{
	may_be_large = true;
	establish_with((struct packet){ .mss = MSS, .has_scale = true, .scale = 3 });
	REQUIRE(queue(TCP_BUFFER_BYTES) == TCP_BUFFER_BYTES / SEGMENTS(65) + 1 && last.mss == MSS);
	REQUIRE(last.sequence + last.payload_size == TCP_BUFFER_BYTES);
	REQUIRE((size_t)last.window << TCP_OWN_SCALE == TCP_BUFFER_BYTES);
	REQUIRE(!acknowledge(TCP_BUFFER_BYTES, 1) && !tcp.out.bytes.memory);
	REQUIRE(tcp_deadline(&tcp) == CLOCK_NEVER);
}

TEST(a_guest_with_no_options_gets_small_segments_and_plain_windows)
{
	establish_with((struct packet){ 0 });
	REQUIRE(queue(100 * KIB) == UINT16_MAX / 536 && last.payload_size == 536);
	REQUIRE(last.window == UINT16_MAX);
}

TEST(absurd_options_are_bounded)
{
	establish_with((struct packet){ .mss = 1, .has_scale = true, .scale = 200 });
	REQUIRE(queue(480) == 10 && tcp.out.window == UINT16_MAX << 14);
}

TEST(a_wrong_acknowledgment_of_the_syn_is_refused_and_changes_nothing)
{
	receive_syn((struct packet){ 0 });
	REQUIRE(!offer(TH_ACK, 0, 0, 1, 1) && tcp.state == TCP_SYN_RECV);
	REQUIRE(offer(TH_SYN, SIZE_MAX, 0, 0, 1) && flush() == 1 && last.flags & TH_SYN);
}

TEST(a_syn_that_nobody_answers_is_repeated_ever_more_slowly_and_then_given_up)
{
	tcp_connect(&tcp, now_ns);
	REQUIRE(flush() == 1 && last.flags == TH_SYN);
	for (unsigned count = 0; count < 8; count++)
		REQUIRE(await_deadline(1) == 200U << count && last.flags == TH_SYN);
	await_deadline(0);
	REQUIRE(tcp.state == TCP_CLOSE && tcp.has_failed && tcp_deadline(&tcp) == CLOCK_NEVER);
}

TEST(only_an_exact_reset_ends_a_connection)
{
	establish();
	REQUIRE(!send_text(SIZE_MAX, 0, TH_RST) && !send_text(TCP_BUFFER_BYTES + 1, 0, TH_RST));
	REQUIRE(send_text(1, 0, TH_RST) == 1 && send_text(0, 0, TH_SYN) == 1);
	REQUIRE(last.flags == TH_ACK && tcp.state == TCP_ESTABLISHED);
	REQUIRE(!send_text(0, 0, TH_RST) && tcp.state == TCP_CLOSE && tcp.has_failed);
}

TEST(a_segment_that_acknowledges_what_was_never_sent_is_dropped)
{
	establish();
	queue(10);
	REQUIRE(offer(TH_ACK, 0, 5, 11, 1) && offer(TH_ACK, 0, 5, -(2 * TCP_BUFFER_BYTES), 1));
	REQUIRE(flush() == 1 && !last.acknowledged && !delivered_size && tcp.out.bytes.size == 10);
}

TEST(an_acknowledgment_waits_for_the_reply_until_one_has_waited_in_vain)
{
	establish();
	REQUIRE(!send_text(0, 10, 0) && queue(5) == 1 && last.acknowledged == 10);
	acknowledge(5, UINT16_MAX);
	REQUIRE(!send_text(10, 10, 0) && send_text(20, 10, 0) == 1 && send_text(30, MSS, 0) == 1);
	REQUIRE(!send_text(30 + MSS, 10, 0) && await_deadline(1) == 2);
	REQUIRE(send_text(40 + MSS, 10, 0) == 1 && last.acknowledged == 50 + MSS);
}

TEST(segments_out_of_order_are_kept_and_each_draws_an_acknowledgment)
{
	establish();
	REQUIRE(send_text(300, 100, TH_FIN) == 1 && !last.acknowledged);
	offer(TH_ACK, 100, 50, 0, 1);
	offer(TH_ACK, 140, 170, 0, 1);
	REQUIRE(flush() == 2 && !last.acknowledged && !tcp.in.has_ended);
	REQUIRE(send_text(0, 120, 0) == 1 && last.acknowledged == 401 && tcp.in.has_ended);
	tcp_drain(&tcp, sink);
	REQUIRE(delivered_size == 400 && !memcmp(delivered, text, 400) && !tcp.in.bytes.memory);
}

TEST(a_full_buffer_closes_the_window_and_drops_the_rest_until_it_has_drained)
{
	establish();
	sink_room = 0;
	for (size_t at = 0; at < TCP_BUFFER_BYTES + SEGMENTS(100); at += SEGMENTS(50))
		REQUIRE(send_text(at, SEGMENTS(50), 0) == 1);
	REQUIRE(last.acknowledged == TCP_BUFFER_BYTES && !last.window);
	sink_room = MSS;
	tcp_drain(&tcp, sink);
	REQUIRE(!flush());
	sink_room = SIZE_MAX;
	tcp_drain(&tcp, sink);
	REQUIRE(flush() == 1 && (size_t)last.window << TCP_OWN_SCALE == TCP_BUFFER_BYTES);
	REQUIRE(delivered_size == TCP_BUFFER_BYTES && !memcmp(delivered, text, TCP_BUFFER_BYTES));
}

TEST(three_duplicate_acknowledgments_repeat_a_segment_and_a_partial_one_the_next)
{
	establish();
	REQUIRE(queue(SEGMENTS(10)) == 10 && !acknowledge(MSS, UINT16_MAX));
	for (int count = 1; count <= 6; count++)
		REQUIRE(acknowledge(MSS, UINT16_MAX) == (count == 3));
	REQUIRE(last.sequence == MSS && last.payload_size == MSS);
	REQUIRE(acknowledge(SEGMENTS(5), UINT16_MAX) == 1 && last.sequence == SEGMENTS(5));
	REQUIRE(!acknowledge(SEGMENTS(10), UINT16_MAX) && tcp_deadline(&tcp) == CLOCK_NEVER);
}

TEST(a_timeout_repeats_one_byte_and_the_rest_only_if_that_was_missing)
{
	establish();
	queue(SEGMENTS(4));
	REQUIRE(await_deadline(1) && !last.sequence && last.payload_size == 1);
	REQUIRE(!acknowledge(MSS, UINT16_MAX) && !acknowledge(SEGMENTS(2), UINT16_MAX));
	REQUIRE(await_deadline(1) && last.sequence == SEGMENTS(2) && last.payload_size == 1);
	REQUIRE(acknowledge(SEGMENTS(2) + 1, UINT16_MAX) == 1 && last.payload_size == MSS);
	REQUIRE(acknowledge(SEGMENTS(3) + 1, UINT16_MAX) == 1 && last.payload_size == MSS - 1);
}

TEST(the_timeout_doubles_and_then_follows_a_slow_link)
{
	establish();
	queue(SEGMENTS(2));
	REQUIRE(await_deadline(1) == 201 && !last.sequence && await_deadline(1) == 402);
	acknowledge(SEGMENTS(2), UINT16_MAX);
	for (int count = 0; count < 50; count++) {
		queue(1);
		now_ns += 700 * NS_PER_MS;
		REQUIRE(!flush() && !acknowledge(queued_size, UINT16_MAX));
	}
	queue(1);
	REQUIRE(await_deadline(1) / 10 == 89);
	for (int count = 1; count < 15; count++)
		REQUIRE(await_deadline(1) <= 60 * MS_PER_S);
	await_deadline(0);
	REQUIRE(tcp.has_failed);
}

TEST(a_closed_window_is_probed_for_as_long_as_the_guest_answers)
{
	establish();
	acknowledge(0, 0);
	REQUIRE(!queue(10));
	for (unsigned count = 0; count < 30; count++) {
		REQUIRE(await_deadline(1) == MIN(UINT64_C(201) << count, 60 * MS_PER_S));
		REQUIRE(last.sequence == UINT32_MAX && !last.payload_size && !acknowledge(0, 0));
	}
	REQUIRE(acknowledge(0, 4) == 1 && last.payload_size == 4);
}

TEST(what_a_shrinking_window_has_cut_off_is_repeated_when_it_opens)
{
	establish();
	queue(SEGMENTS(2));
	REQUIRE(!acknowledge(MSS, 0) && await_deadline(1) && !last.payload_size);
	REQUIRE(acknowledge(MSS, MSS) == 1 && last.sequence == MSS && last.payload_size == MSS);
}

TEST(a_half_closed_connection_is_probed_and_ends_with_the_second_fin)
{
	establish();
	REQUIRE(!send_text(0, 10, TH_FIN) && await_deadline(1) == 20 && last.acknowledged == 11);
	REQUIRE(await_deadline(1) == 60 * MS_PER_S - 20 && last.sequence == UINT32_MAX);
	tcp.out.is_ending = true;
	REQUIRE(queue(5) == 1 && last.flags == (TH_ACK | TH_PUSH | TH_FIN));
	REQUIRE(!acknowledge(5, 1) && await_deadline(1) && last.flags == (TH_ACK | TH_FIN));
	REQUIRE(!acknowledge(6, 1) && tcp.state == TCP_CLOSE && !tcp.has_failed);
}

TEST(the_guests_fin_is_acknowledged_at_once_if_it_is_the_second)
{
	establish();
	tcp.out.is_ending = true;
	REQUIRE(flush() == 1 && !acknowledge(1, 1) && tcp.state == TCP_ESTABLISHED);
	REQUIRE(offer(TH_ACK | TH_FIN, 0, 0, 1, 1) && flush() == 1 && last.acknowledged == 1);
	REQUIRE(tcp.state == TCP_CLOSE && !tcp.has_failed);
}

TEST_EACH(any_order_of_overlapping_segments_gives_the_stream_whole, 20)
{
	establish();
	while (delivered_size < sizeof(text)) {
		size_t next = last.acknowledged - MIN(last.acknowledged, random_below(3000));
		size_t at = next + (random_below(3) ? random_below(BIT(random_below(20))) : 0);

		if (at < sizeof(text))
			send_text(at, random_below(MIN(sizeof(text) - at, SEGMENTS(9)) + 1), 0);
		sink_room = random_below(4) ? 0 : random_below(SEGMENTS(20));
		if (random_below(2))
			tcp_drain(&tcp, sink);
	}
	REQUIRE(!memcmp(delivered, text, sizeof(text)) && !tcp.in.bytes.memory);
}
