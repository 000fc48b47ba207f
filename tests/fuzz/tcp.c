/*
 * One TCP connection, with a guest that may send anything. The value of each byte follows from its
 * place in its stream, so any byte that is lost, repeated or misplaced shows, in either direction.
 */
#include "tcp.h"

#include "fuzz.h"

#define PERIOD 251

static uint8_t pattern[PERIOD + TCP_BUFFER_BYTES];
static struct connection {
	struct tcp tcp;
	uint64_t now_ns;
	uint32_t own_first;
	size_t queued, delivered, sink_room;
} it;

void fuzz_prepare(void)
{
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (uint8_t)(i % PERIOD);
}

static size_t sink(struct tcp *tcp, const void *data, size_t size)
{
	size_t taken = MIN(size, it.sink_room);

	(void)tcp;
	HOLDS(size && memcmp(data, pattern + it.delivered % PERIOD, size) == 0);
	it.sink_room -= taken;
	it.delivered += taken;
	return taken;
}

/* It starts as the right next segment, which acknowledges everything, and is then bent. */
static void receive(struct input *input, struct packet segment)
{
	segment.flags = (uint8_t)(TH_ACK ^ take(input, 1));
	segment.sequence = it.tcp.in.next + take_error(input);
	segment.acknowledged = it.tcp.out.next + take_error(input);
	segment.window = (uint16_t)~take_number(input);
	segment.payload_size = take_number(input) % UINT16_MAX;
	int64_t place = (int32_t)(segment.sequence - it.tcp.in.first - 1);
	segment.payload = pattern + (place % PERIOD + PERIOD) % PERIOD;
	tcp_receive(&it.tcp, &segment, sink, it.now_ns);
}

static void queue(size_t size)
{
	if (it.tcp.out.is_ending || !tcp_buffer_room(&it.tcp.out.bytes))
		return;
	struct iovec room = tcp_buffer_reserve(&it.tcp.out.bytes);

	size = MIN(size, room.iov_len);
	memcpy(room.iov_base, pattern + it.queued % PERIOD, size);
	it.queued += size;
	tcp_queue(&it.tcp, size);
}

static void check_segment(const struct packet *segment, bool may_be_large)
{
	const struct tcp_output *out = &it.tcp.out;
	size_t place = segment->sequence - it.own_first - 1, size = segment->payload_size;

	if (segment->flags & TH_FIN)
		HOLDS(out->is_ending && place + size == it.queued);
	if (!size)
		return;
	HOLDS(place + size <= it.queued && segment->sequence - out->oldest + size <= out->window);
	HOLDS(size <= (may_be_large ? PACKET_MAX_SEGMENT_BYTES : out->mss));
	HOLDS(memcmp(segment->payload, pattern + place % PERIOD, size) == 0);
}

/* Afterwards nothing is due, and something will repeat whatever is unacknowledged. */
static void flush(bool may_be_large)
{
	for (struct packet segment; tcp_next_segment(&it.tcp, &segment, may_be_large, it.now_ns);)
		check_segment(&segment, may_be_large);
	HOLDS(tcp_deadline(&it.tcp) > it.now_ns);
	if (it.tcp.state != TCP_CLOSE && it.tcp.out.bytes.size)
		HOLDS(tcp_deadline(&it.tcp) != CLOCK_NEVER);
	HOLDS(it.delivered + it.tcp.in.bytes.size + it.tcp.in.has_ended ==
		      it.tcp.in.next - it.tcp.in.first - 1 ||
	      !it.tcp.out.mss);
}

void fuzz_one(struct input *input)
{
	bool is_inbound = take(input, 1) % 2;
	struct packet syn = { .window = UINT16_MAX, .sequence = take_error(input) };

	syn.mss = (uint16_t)take_number(input);
	syn.scale = (uint8_t)take(input, 1);
	syn.has_scale = syn.scale;
	/* Our sequence numbers follow the clock, and these soon wrap around. */
	it = (struct connection){ .now_ns = UINT32_MAX * UINT64_C(4000) - NS_PER_MS };
	if (is_inbound)
		tcp_connect(&it.tcp, it.now_ns);
	else
		tcp_accept(&it.tcp, &syn, it.now_ns);
	it.own_first = it.tcp.out.oldest;
	for (flush(false); input->left;) {
		uint64_t choice = take(input, 1);

		if (choice % 8 == 1) {
			queue(take_number(input));
		} else if (choice % 8 == 2) {
			it.now_ns += BIT(take_below(input, 40));
		} else if (choice % 8 == 3) {
			it.sink_room = take_number(input);
			tcp_drain(&it.tcp, sink);
		} else if (choice % 8 == 4) {
			it.tcp.out.is_ending = true;
		} else {
			receive(input, syn);
		}
		if (!(choice & 8))
			flush(!(choice & 16));
	}
	tcp_free(&it.tcp);
}
