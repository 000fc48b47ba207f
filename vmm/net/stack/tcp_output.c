/* The segments that a TCP connection sends, and its timers. */
#include "tcp.h"
#include "wire.h"

#define OWN_MSS (WIRE_MTU - PACKET_IP_BYTES - PACKET_TCP_BYTES)

/* How often the timer may expire with no answer: for 100 s and for 8 minutes, at the least. */
#define MAX_UNANSWERED_SYNS 8
#define MAX_UNANSWERED 15
#define MAX_PROBE_DOUBLINGS 9

void tcp_queue(struct tcp *tcp, size_t size)
{
	tcp->out.bytes.size += size;
	if (!tcp->out.bytes.size)
		tcp_buffer_free(&tcp->out.bytes);
}

static bool is_in_flight(const struct tcp_output *out)
{
	return out->next != out->oldest;
}

static bool has_unacknowledged(const struct tcp_output *out)
{
	return out->bytes.size || (out->is_ending && !out->has_ended);
}

/*
 * The one timer repeats a segment that is in flight, or else probes a closed window. Otherwise it
 * probes a half-closed connection, which the guest may forget without a word. That waits until the
 * sink has had everything, since the guest's reset would discard the rest.
 */
static uint64_t timer_deadline(const struct tcp *tcp)
{
	const struct tcp_timer *timer = &tcp->timer;

	if (is_in_flight(&tcp->out))
		return timer->started_ns + timer->timeout_ns;
	if (has_unacknowledged(&tcp->out) && !tcp->out.window)
		return timer->started_ns +
		       MIN(timer->timeout_ns << timer->probes, TCP_MAX_TIMEOUT_NS);
	if ((tcp->in.has_ended || tcp->out.has_ended) && !tcp->in.bytes.size)
		return timer->started_ns + TCP_MAX_TIMEOUT_NS;
	return CLOCK_NEVER;
}

uint64_t tcp_deadline(const struct tcp *tcp)
{
	return tcp->state == TCP_CLOSE ? CLOCK_NEVER
				       : MIN(timer_deadline(tcp), tcp->in.ack_deadline_ns);
}

/* RFC 6298, section 5. */
static void expire(struct tcp *tcp, uint64_t now_ns)
{
	struct tcp_timer *timer = &tcp->timer;
	struct tcp_output *out = &tcp->out;
	bool is_established = tcp->state == TCP_ESTABLISHED;

	timer->started_ns = now_ns;
	if (++timer->unanswered > (is_established ? MAX_UNANSWERED : MAX_UNANSWERED_SYNS)) {
		tcp->state = TCP_CLOSE;
		tcp->has_failed = true;
	} else if (is_in_flight(out)) {
		timer->timeout_ns = MIN(2 * timer->timeout_ns, TCP_MAX_TIMEOUT_NS);
		out->must_repeat = true;
		out->has_timed_out = is_established;
		out->is_recovering = false;
	} else {
		timer->probes = MIN(timer->probes + 1, MAX_PROBE_DOUBLINGS);
		out->must_probe = true;
	}
}

static void note_sent(struct tcp *tcp, uint32_t start, uint32_t end, uint64_t now_ns)
{
	struct tcp_timer *timer = &tcp->timer;

	if (start == tcp->out.oldest)
		timer->started_ns = now_ns;
	if (start != tcp->out.next) {
		timer->is_timing = false;
	} else if (!timer->is_timing) {
		timer->is_timing = true;
		timer->timed_end = end;
		timer->timed_ns = now_ns;
	}
	if (sequence_is_after(end, tcp->out.next))
		tcp->out.next = end;
}

static void fill_syn(struct tcp *tcp, struct packet *segment, uint64_t now_ns)
{
	segment->flags = tcp->state == TCP_SYN_SENT ? TH_SYN : TH_SYN | TH_ACK;
	segment->sequence = tcp->out.oldest;
	segment->acknowledged = tcp->in.next;
	segment->window = UINT16_MAX; /* A SYN's is never scaled. */
	segment->mss = OWN_MSS;
	segment->has_scale = tcp->has_scaling;
	segment->scale = TCP_OWN_SCALE;
	tcp->in.announced_edge = tcp->in.next + UINT16_MAX;
	note_sent(tcp, tcp->out.oldest, tcp->out.oldest + 1, now_ns);
}

/* Takes the bytes from START on, and the FIN. Returns false if the window allows neither. */
static bool fill_text(struct tcp *tcp, struct packet *segment, uint32_t start, bool may_be_large,
		      uint64_t now_ns)
{
	const struct tcp_output *out = &tcp->out;
	size_t offset = start - out->oldest, mss = MIN(out->mss, OWN_MSS);

	if (offset >= out->window || out->has_ended)
		return false;
	struct iovec piece = tcp_buffer_peek(&out->bytes, offset);
	size_t usable = out->window - offset;
	size_t largest = may_be_large ? align_down(PACKET_MAX_SEGMENT_BYTES, mss) : mss;
	size_t size = MIN(piece.iov_len, out->has_timed_out && !offset ? 1 : MIN(usable, largest));
	bool is_last = offset + size == out->bytes.size;
	bool has_fin = is_last && out->is_ending && size < usable;

	/* A sliver of window waits for an acknowledgment (RFC 9293, section 3.8.6.2). */
	if (size ? size < MIN(piece.iov_len, mss) && offset : !has_fin)
		return false;
	segment->sequence = start;
	segment->payload = piece.iov_base;
	segment->payload_size = size;
	segment->mss = (uint16_t)mss;
	segment->flags = (uint8_t)((is_last && size ? TH_PUSH : 0) | (has_fin ? TH_FIN : 0));
	note_sent(tcp, start, start + (uint32_t)size + has_fin, now_ns);
	return true;
}

static uint32_t own_window(const struct tcp *tcp)
{
	size_t room = tcp_buffer_room(&tcp->in.bytes);

	return (uint32_t)(tcp->has_scaling ? align_down(room, BIT(TCP_OWN_SCALE))
					   : MIN(room, UINT16_MAX));
}

/* A guest that has no room for a full segment is told as soon as there is. */
static bool is_window_update_due(const struct tcp *tcp)
{
	const struct tcp_input *in = &tcp->in;
	uint32_t left =
		sequence_is_after(in->announced_edge, in->next) ? in->announced_edge - in->next : 0;

	return !in->has_ended && left < OWN_MSS && own_window(tcp) >= left + OWN_MSS;
}

static void fill_acknowledgment(struct tcp *tcp, struct packet *segment)
{
	struct tcp_input *in = &tcp->in;
	uint32_t window = own_window(tcp);

	segment->flags |= TH_ACK;
	segment->acknowledged = in->next;
	segment->window = (uint16_t)(tcp->has_scaling ? window >> TCP_OWN_SCALE : window);
	in->announced_edge = in->next + window;
	in->acks_due -= in->acks_due > 0;
	in->ack_deadline_ns = CLOCK_NEVER;
}

static bool fill_established(struct tcp *tcp, struct packet *segment, bool must_repeat,
			     bool may_be_large, uint64_t now_ns)
{
	struct tcp_output *out = &tcp->out;

	if (must_repeat && fill_text(tcp, segment, out->oldest, may_be_large, now_ns))
		return true;
	if (fill_text(tcp, segment, out->next, may_be_large, now_ns))
		return true;
	/* An old sequence number draws an acknowledgment, or a reset if the guest has forgotten. */
	if (must_repeat || out->must_probe) {
		out->must_probe = false;
		segment->sequence = out->oldest - 1;
		return true;
	}
	/* If the guest has shrunk its window, it would ignore a segment beyond that. */
	segment->sequence = out->oldest + MIN(out->next - out->oldest, out->window);
	return tcp->in.acks_due || is_window_update_due(tcp);
}

static void run_timers(struct tcp *tcp, uint64_t now_ns)
{
	/* No reply has come. Perhaps the guest waits for us, so this flow delays no more. */
	if (now_ns >= tcp->in.ack_deadline_ns) {
		tcp->in.ack_delay_ns = 0;
		tcp->in.acks_due = MAX(tcp->in.acks_due, 1);
	}
	if (now_ns >= timer_deadline(tcp))
		expire(tcp, now_ns);
}

bool tcp_next_segment(struct tcp *tcp, struct packet *segment, bool may_be_large, uint64_t now_ns)
{
	if (tcp->state != TCP_CLOSE)
		run_timers(tcp, now_ns);
	if (tcp->state == TCP_CLOSE)
		return false;
	bool must_repeat = tcp->out.must_repeat;

	*segment = (struct packet){ 0 };
	tcp->out.must_repeat = false;
	if (tcp->state != TCP_ESTABLISHED) {
		if (!must_repeat && !tcp->in.acks_due)
			return false;
		tcp->in.acks_due = 0;
		fill_syn(tcp, segment, now_ns);
		return true;
	}
	if (fill_established(tcp, segment, must_repeat, may_be_large, now_ns)) {
		fill_acknowledgment(tcp, segment);
		return true;
	}
	if (tcp->in.has_ended && tcp->out.has_ended)
		tcp->state = TCP_CLOSE;
	return false;
}
