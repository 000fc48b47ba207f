#include "streams.h"

#include <errno.h>
#include <sys/socket.h>

#include "nic.h"
#include "reset_flag.h"
#include "write_once.h"

static size_t write_to_socket(struct tcp *tcp, const void *data, size_t size)
{
	struct flow *flow = CONTAINER_OF(tcp, struct flow, stream.tcp);
	ssize_t written = flow->stream.cannot_write ? -1 : write_once(flow->socket, data, size);

	flow->stream.cannot_write |= written < 0 && errno != EAGAIN;
	return flow->stream.cannot_write ? size : (size_t)MAX(written, 0);
}

/*
 * A new sequence number on the same ports means that the guest is done with the old flow. If it had
 * closed that, and the socket has yet to take the last bytes, the guest must repeat its SYN.
 */
static void open_flow(struct flow *old, const struct packet *syn)
{
	if (old && old->stream.tcp.in.has_ended && old->stream.tcp.in.bytes.size)
		return;
	if (old)
		flows_remove(old);
	struct flow *flow = flows_ask(syn);
	if (flow)
		tcp_accept(&flow->stream.tcp, syn, clock_now_ns());
}

void streams_receive(const struct packet *segment)
{
	bool is_syn = (segment->flags & (TH_SYN | TH_ACK | TH_RST | TH_FIN)) == TH_SYN;
	struct flow *flow = flows_find(segment);

	if (is_syn && (!flow || flow->stream.tcp.in.first != segment->sequence)) {
		open_flow(flow, segment);
	} else if (!flow) {
		nic_refuse(segment);
	} else if (flow->socket >= 0) {
		if (!tcp_receive(&flow->stream.tcp, segment, write_to_socket, clock_now_ns()))
			nic_refuse(segment);
		if (flow->confirms && flow->stream.tcp.state == TCP_ESTABLISHED) {
			flow->confirms = false;
			write_to_socket(&flow->stream.tcp, "", 1);
		}
		flow->stream.has_changed = true;
	}
}

void streams_answer(struct flow *flow)
{
	struct packet syn = flow->key;

	flow->stream.has_changed = true;
	if (flow->socket >= 0)
		return;
	syn.flags = TH_SYN;
	syn.sequence = flow->stream.tcp.in.first;
	nic_refuse(&syn);
	flows_remove(flow);
}

void streams_connect(struct flow *flow)
{
	tcp_connect(&flow->stream.tcp, clock_now_ns());
	flow->stream.has_changed = true;
}

static bool is_open(const struct flow *flow)
{
	return flow->key.protocol == IPPROTO_TCP && flow->socket >= 0;
}

static bool wants_input(const struct flow *flow)
{
	return !flow->stream.has_read_eof && tcp_buffer_room(&flow->stream.tcp.out.bytes);
}

void streams_watch(struct pollset *set)
{
	static bool ready;

	FOR_EACH_IN (flow, &flows) {
		if (!is_open(flow))
			continue;
		int events = (wants_input(flow) ? POLLIN : 0) |
			     (flow->stream.tcp.in.bytes.size ? POLLOUT : 0);

		flow->stream.polled = events ? &set->fds[set->count] : NULL;
		pollset_add(set, events ? flow->socket : -1, (short)events, &ready);
		pollset_add_deadline(set, tcp_deadline(&flow->stream.tcp));
	}
}

/* The end may have come since the last poll, so this polls again. */
static bool is_end_a_reset(const struct flow *flow)
{
	return has_event(flow->socket, POLLHUP) &&
	       (!flow->stream.is_shut || reset_flag_is_set(flow->reset_flag));
}

static void read_socket(struct flow *flow)
{
	struct tcp *tcp = &flow->stream.tcp;
	struct iovec room = tcp_buffer_reserve(&tcp->out.bytes);
	ssize_t size = recv(flow->socket, room.iov_base, room.iov_len, 0);

	flow->stream.has_read_eof = size == 0 || (size < 0 && errno != EAGAIN);
	flow->stream.was_reset = flow->stream.has_read_eof && (size < 0 || is_end_a_reset(flow));
	tcp->out.is_ending = flow->stream.has_read_eof && !flow->stream.was_reset;
	tcp_queue(tcp, (size_t)MAX(size, 0));
}

static void write_socket(struct flow *flow, bool has_room)
{
	struct tcp *tcp = &flow->stream.tcp;

	if (has_room)
		tcp_drain(tcp, write_to_socket);
	if (tcp->in.has_ended && !tcp->in.bytes.size && !flow->stream.is_shut) {
		shutdown(flow->socket, SHUT_WR);
		flow->stream.is_shut = true;
	}
}

static void send_segment(const struct flow *flow, struct packet segment)
{
	segment.protocol = IPPROTO_TCP;
	segment.source = flow->key.destination;
	segment.source_port = flow->key.destination_port;
	segment.destination = flow->key.source;
	segment.destination_port = flow->key.source_port;
	nic_send(&segment);
}

/* Sending may block, so the clock is read each time. */
static void send_due_segments(struct flow *flow)
{
	struct tcp *tcp = &flow->stream.tcp;

	tcp->out.must_repeat |= flow->stream.awaits_guest && nic_knows_guest();
	flow->stream.awaits_guest = !nic_knows_guest();
	for (struct packet segment;
	     tcp_next_segment(tcp, &segment, nic_takes_large_segments(), clock_now_ns());) {
		if (nic_knows_guest())
			send_segment(flow, segment);
		else
			nic_ask_for_guest();
	}
}

/*
 * A reset follows all that was sent before it. So does the reset that tells a guest that nobody
 * reads its bytes. But a guest that only sends might never make room for that, so it is not waited
 * for.
 */
static bool must_reset(const struct flow *flow)
{
	const struct tcp_output *out = &flow->stream.tcp.out;

	if (flow->stream.was_reset && !out->bytes.size)
		return true;
	return flow->stream.cannot_write &&
	       (out->has_ended || (!out->window && reset_flag_is_set(flow->reset_flag)));
}

/* Returns false once the flow is over. */
static bool pump(struct flow *flow, int events)
{
	const struct tcp *tcp = &flow->stream.tcp;

	write_socket(flow, events & (POLLOUT | POLLHUP | POLLERR));
	if (events & (POLLIN | POLLHUP | POLLERR) && wants_input(flow))
		read_socket(flow);
	send_due_segments(flow);
	if (tcp->state == TCP_CLOSE)
		return !tcp->has_failed && tcp->in.bytes.size;
	if (!must_reset(flow))
		return true;
	send_segment(flow, (struct packet){ .flags = TH_RST | TH_ACK,
					    .sequence = tcp->out.next,
					    .acknowledged = tcp->in.next });
	return false;
}

void streams_pump(void)
{
	uint64_t now_ns = clock_now_ns();

	for (size_t i = flows.count; i--;) {
		struct flow *flow = flows.items[i];
		int events = flow->stream.polled ? flow->stream.polled->revents : 0;
		bool has_changed = flow->stream.has_changed || flow->stream.awaits_guest;

		if (!is_open(flow) ||
		    !(events || has_changed || now_ns >= tcp_deadline(&flow->stream.tcp)))
			continue;
		flow->stream.has_changed = false;
		if (!pump(flow, events))
			flows_remove(flow);
	}
}
