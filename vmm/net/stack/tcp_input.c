/* How a TCP connection begins, and what the guest's segments do to it: RFC 9293, section 3.10.7. */
#include "tcp.h"

#define DEFAULT_MSS 536
#define MIN_MSS 48 /* A smaller one would only make us send more frames. */
#define MAX_SCALE 14
#define MAX_ACK_DELAY_NS (20 * NS_PER_MS)
#define NS_PER_SEQUENCE_NUMBER 4000 /* RFC 9293, section 3.4.1 */

void tcp_connect(struct tcp *tcp, uint64_t now_ns)
{
	tcp->state = TCP_SYN_SENT;
	tcp->has_scaling = true;
	tcp->opened_ns = now_ns;
	tcp->out.oldest = tcp->out.next = (uint32_t)(now_ns / NS_PER_SEQUENCE_NUMBER);
	tcp->out.must_repeat = true;
	tcp->in.ack_deadline_ns = CLOCK_NEVER;
	tcp->timer.timeout_ns = TCP_MIN_TIMEOUT_NS;
}

static void take_syn(struct tcp *tcp, const struct packet *syn)
{
	tcp->has_scaling = syn->has_scale;
	tcp->in.first = tcp->out.window_sequence = syn->sequence;
	tcp->in.next = tcp->in.announced_edge = syn->sequence + 1;
	tcp->out.scale = MIN(syn->scale, MAX_SCALE);
	tcp->out.mss = syn->mss ? MAX(syn->mss, MIN_MSS) : DEFAULT_MSS;
	tcp->out.window = syn->window;
}

void tcp_accept(struct tcp *tcp, const struct packet *syn, uint64_t now_ns)
{
	tcp_connect(tcp, now_ns);
	tcp->state = TCP_SYN_RECV;
	take_syn(tcp, syn);
}

void tcp_free(struct tcp *tcp)
{
	tcp_buffer_free(&tcp->in.bytes);
	tcp_buffer_free(&tcp->out.bytes);
}

static void ack_at_once(struct tcp_input *in)
{
	in->acks_due = MAX(in->acks_due, 1);
}

/* RFC 6298, section 2. */
static void measure_round_trip(struct tcp_timer *timer, uint32_t acknowledged, uint64_t now_ns)
{
	if (!timer->is_timing || sequence_is_after(timer->timed_end, acknowledged))
		return;
	uint64_t sample = now_ns - timer->timed_ns, mean = timer->round_trip_ns;
	uint64_t error = MAX(sample, mean) - MIN(sample, mean);

	timer->is_timing = false;
	timer->variation_ns = mean ? (3 * timer->variation_ns + error) / 4 : sample / 2;
	timer->round_trip_ns = mean ? (7 * mean + sample) / 8 : sample;
	/* The floor is on the margin, which must cover an acknowledgment that the guest delays. */
	timer->timeout_ns =
		MIN(timer->round_trip_ns + MAX(4 * timer->variation_ns, TCP_MIN_TIMEOUT_NS),
		    TCP_MAX_TIMEOUT_NS);
}

/*
 * An acknowledgment that rides on the server's reply saves the guest an interrupt. The time that it
 * took to open the connection, which includes reaching the server, suggests when that will come.
 */
static void establish(struct tcp *tcp, uint64_t now_ns)
{
	tcp->state = TCP_ESTABLISHED;
	tcp->out.oldest = tcp->out.next;
	tcp->out.must_repeat = false;
	tcp->in.ack_delay_ns = MIN(2 * (now_ns - tcp->opened_ns), MAX_ACK_DELAY_NS);
	tcp->timer.timeout_ns = TCP_MIN_TIMEOUT_NS;
	tcp->timer.unanswered = 0;
	measure_round_trip(&tcp->timer, tcp->out.next, now_ns);
}

static bool acknowledges_syn(const struct tcp *tcp, const struct packet *segment)
{
	return tcp->out.next != tcp->out.oldest && segment->acknowledged == tcp->out.next;
}

static void fail_connection(struct tcp *tcp)
{
	tcp->state = TCP_CLOSE;
	tcp->has_failed = true;
}

static bool receive_answer_to_syn(struct tcp *tcp, const struct packet *segment, uint64_t now_ns)
{
	if (!(segment->flags & TH_ACK))
		return true;
	if (!acknowledges_syn(tcp, segment))
		return false;
	if (segment->flags & TH_RST) {
		fail_connection(tcp);
	} else if (segment->flags & TH_SYN) {
		take_syn(tcp, segment);
		establish(tcp, now_ns);
		ack_at_once(&tcp->in);
	}
	return true;
}

static void begin_recovery(struct tcp_output *out)
{
	out->must_repeat = out->is_recovering = true;
	out->has_timed_out = false;
	out->recovery_end = out->next;
}

static void advance(struct tcp *tcp, uint32_t acknowledged, uint64_t now_ns)
{
	struct tcp_output *out = &tcp->out;
	size_t count = acknowledged - out->oldest;

	out->has_ended = count > out->bytes.size;
	tcp_buffer_drop(&out->bytes, count - out->has_ended);
	if (!out->bytes.size)
		tcp_buffer_free(&out->bytes);
	out->oldest = acknowledged;
	out->duplicate_acks = 0;
	if (out->has_timed_out && count == 1)
		begin_recovery(out);
	out->has_timed_out = false;
	out->is_recovering &= sequence_is_after(out->recovery_end, acknowledged);
	out->must_repeat = out->is_recovering;
	tcp->timer.started_ns = now_ns;
	measure_round_trip(&tcp->timer, acknowledged, now_ns);
}

static void count_duplicate(struct tcp_output *out, const struct packet *segment)
{
	if (!segment->payload_size && !(segment->flags & TH_FIN) && !out->is_recovering &&
	    ++out->duplicate_acks >= TCP_DUPLICATE_ACKS)
		begin_recovery(out);
}

static void take_acknowledgment(struct tcp *tcp, const struct packet *segment, uint64_t now_ns)
{
	struct tcp_output *out = &tcp->out;
	uint32_t window = (uint32_t)segment->window << out->scale;

	tcp->timer.unanswered = 0;
	if (sequence_is_after(segment->acknowledged, out->oldest))
		advance(tcp, segment->acknowledged, now_ns);
	else if (out->oldest == out->next)
		tcp->timer.started_ns = now_ns;
	else if (segment->acknowledged == out->oldest && window == out->window)
		count_duplicate(out, segment);
	if (segment->acknowledged != out->oldest ||
	    sequence_is_after(out->window_sequence, segment->sequence))
		return;
	/* What was in flight when the window closed has been discarded. */
	if (window && !out->window && out->oldest != out->next)
		begin_recovery(out);
	out->window = window;
	out->window_sequence = segment->sequence;
	if (out->window)
		tcp->timer.probes = 0;
}

/* Notes that a range is in the buffer. One too many is forgotten, and the guest will repeat it. */
static void add_range(struct tcp_input *in, struct tcp_range range)
{
	for (unsigned i = in->held_count; i--;) {
		struct tcp_range other = in->held[i];

		if (sequence_is_after(other.start, range.end) ||
		    sequence_is_after(range.start, other.end))
			continue;
		if (sequence_is_after(range.start, other.start))
			range.start = other.start;
		if (sequence_is_after(other.end, range.end))
			range.end = other.end;
		in->held[i] = in->held[--in->held_count];
	}
	if (range.start == in->next) {
		in->bytes.size += range.end - range.start;
		in->next = range.end;
	} else if (in->held_count < TCP_MAX_HELD) {
		in->held[in->held_count++] = range;
	}
}

/* Keeps what is new and fits the window. If nothing waits before it, the sink gets it uncopied. */
static void take_payload(struct tcp *tcp, const struct packet *segment, tcp_sink *sink)
{
	struct tcp_input *in = &tcp->in;
	bool is_ahead = sequence_is_after(segment->sequence, in->next);
	size_t gap = is_ahead ? segment->sequence - in->next : 0,
	       room = tcp_buffer_room(&in->bytes);
	size_t old = is_ahead ? 0 : in->next - segment->sequence;

	if (old >= segment->payload_size || gap >= room)
		return;
	size_t size = MIN(segment->payload_size - old, room - gap);
	size_t taken = gap || in->bytes.memory ? 0 : sink(tcp, segment->payload + old, size);

	in->next += (uint32_t)taken;
	if (taken == size)
		return;
	tcp_buffer_store(&in->bytes, gap, segment->payload + old + taken, size - taken);
	add_range(in, (struct tcp_range){ in->next + (uint32_t)gap,
					  in->next + (uint32_t)(gap + size - taken) });
}

/* Only a lone small segment may wait for its acknowledgment (RFC 5681, section 4.2). */
static bool may_delay_ack(const struct tcp *tcp, const struct packet *segment)
{
	return segment->payload_size < tcp->out.mss && tcp->in.ack_deadline_ns == CLOCK_NEVER &&
	       !tcp->out.is_ending && (tcp->in.ack_delay_ns || segment->flags & TH_FIN);
}

static void take_text(struct tcp *tcp, const struct packet *segment, tcp_sink *sink,
		      uint64_t now_ns)
{
	struct tcp_input *in = &tcp->in;
	bool is_ahead = sequence_is_after(segment->sequence, in->next);
	uint32_t end = segment->sequence + (uint32_t)segment->payload_size;
	bool has_fin = segment->flags & TH_FIN;
	bool is_ordinary = segment->sequence == in->next && !in->held_count;

	if (in->has_ended) {
		ack_at_once(in);
		return;
	}
	take_payload(tcp, segment, sink);
	if (has_fin) {
		in->has_fin = true;
		in->fin = end;
	}
	in->has_ended = in->has_fin && in->next == in->fin;
	in->next += in->has_ended;
	if (is_ahead)
		in->acks_due = MIN(in->acks_due + 1, TCP_DUPLICATE_ACKS + 1);
	else if (is_ordinary && in->next == end + has_fin && may_delay_ack(tcp, segment))
		in->ack_deadline_ns = now_ns + (has_fin ? MAX_ACK_DELAY_NS : in->ack_delay_ns);
	else
		in->acks_due = 1;
}

/* A segment past a closed window still counts, for the sake of its acknowledgment. */
static bool is_in_window(const struct tcp_input *in, const struct packet *segment)
{
	uint32_t size = (uint32_t)segment->payload_size;

	return segment->sequence + size - in->next <= size + TCP_BUFFER_BYTES;
}

/* RFC 5961, section 5.2. */
static bool has_plausible_acknowledgment(const struct tcp_output *out, const struct packet *segment)
{
	return out->next - segment->acknowledged <= out->next - out->oldest + TCP_BUFFER_BYTES;
}

bool tcp_receive(struct tcp *tcp, const struct packet *segment, tcp_sink *sink, uint64_t now_ns)
{
	struct tcp_input *in = &tcp->in;

	if (tcp->state == TCP_CLOSE)
		return false;
	if (tcp->state == TCP_SYN_SENT)
		return receive_answer_to_syn(tcp, segment, now_ns);
	/* A guest that has closed answers the acknowledgment with an exact reset (RFC 5961). */
	if (segment->flags & TH_RST) {
		if (segment->sequence == in->next)
			fail_connection(tcp);
		else if (segment->sequence - in->next <= TCP_BUFFER_BYTES)
			ack_at_once(in);
		return true;
	}
	if (segment->flags & TH_SYN || !is_in_window(in, segment)) {
		ack_at_once(in);
		return true;
	}
	if (!(segment->flags & TH_ACK))
		return true;
	if (tcp->state == TCP_SYN_RECV) {
		if (!acknowledges_syn(tcp, segment))
			return false;
		establish(tcp, now_ns);
	}
	if (!has_plausible_acknowledgment(&tcp->out, segment)) {
		ack_at_once(in);
		return true;
	}
	take_acknowledgment(tcp, segment, now_ns);
	if (segment->payload_size || segment->flags & TH_FIN)
		take_text(tcp, segment, sink, now_ns);
	return true;
}

void tcp_drain(struct tcp *tcp, tcp_sink *sink)
{
	struct tcp_buffer *bytes = &tcp->in.bytes;

	for (bool has_taken_all = true; bytes->size && has_taken_all;) {
		struct iovec piece = tcp_buffer_peek(bytes, 0);
		size_t taken = sink(tcp, piece.iov_base, piece.iov_len);

		tcp_buffer_drop(bytes, taken);
		has_taken_all = taken == piece.iov_len;
	}
	if (!bytes->size && !tcp->in.held_count)
		tcp_buffer_free(bytes);
}
