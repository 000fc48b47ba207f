#include "tcp.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "clock.h"
#include "engine.h"

#define WITHHELD_FLAGS (TH_URG | TH_FIN) /* They are cleared before libslirp sees a segment. */
#define MAX_HELD 4
#define PROBE_MS 60000 /* How often half-closed flows are probed. */
#define BARE_SEGMENT_BYTES (ETH_HLEN + PACKET_IP_BYTES + sizeof(struct tcphdr))

/* Builds an empty segment that seems to come from the guest. */
static size_t forge(const struct flow *flow, uint8_t flags, uint32_t sequence,
		    uint8_t frame[BARE_SEGMENT_BYTES])
{
	struct packet packet = flow->key;

	memset(frame, 0, ETH_HLEN);
	packet.flags = flags;
	packet.sequence = sequence;
	packet.acknowledged = flow->tcp.last_acknowledged;
	packet.window = flow->tcp.window;
	return packet_build(&packet, frame);
}

void tcp_grant(struct flow *flow)
{
	uint8_t frame[BARE_SEGMENT_BYTES];

	engine_connect(flow, frame, forge(flow, TH_SYN, flow->tcp.first_sequence, frame));
}

/* Drops the flow without sending the guest anything. */
static void forget(struct flow *flow)
{
	uint8_t frame[BARE_SEGMENT_BYTES];

	if (flow->socket < 0)
		flows_remove(flow);
	else
		engine_feed(frame, forge(flow, TH_RST | TH_ACK, flow->tcp.acknowledged, frame));
}

void tcp_abandon(struct flow *flow)
{
	if (flow->tcp.fin == FIN_NONE)
		forget(flow);
}

static void note(struct flow *flow, const struct packet *packet)
{
	flow->tcp.last_acknowledged = packet->acknowledged;
	flow->tcp.window = packet->window;
	if (packet->flags & TH_SYN)
		flow->tcp.first_sequence = packet->sequence;
	if (packet->flags & TH_FIN && flow->tcp.fin == FIN_NONE) {
		flow->tcp.fin = FIN_WITHHELD;
		flow->tcp.end = packet->sequence + (uint32_t)packet->payload_size;
	}
}

/* A new sequence number on the same ports means that the guest is done with the old flow. */
static void open_flow(const struct packet *syn)
{
	struct flow *flow = flows_find(syn);

	if (flow && flow->tcp.first_sequence != syn->sequence)
		forget(flow);
	if (!flows_find(syn) && (flow = flows_ask(syn)))
		note(flow, syn);
}

/*
 * Once libslirp has seen both FINs, it drops the data that it has not written to the socket yet. So
 * the guest's FIN is withheld until all of that has been written.
 */
static void wind_down(struct flow *flow)
{
	const struct packet key = flow->key;
	uint8_t frame[BARE_SEGMENT_BYTES];

	if (flow->tcp.fin == FIN_WITHHELD &&
	    (flow->tcp.cannot_write ||
	     flow->tcp.first_sequence + 1 + flow->tcp.written == flow->tcp.end)) {
		flow->tcp.fin = FIN_FED;
		engine_feed(frame, forge(flow, TH_FIN | TH_ACK, flow->tcp.end, frame));
		flow = flows_find(&key);
	}
	/* No segment is ever late on this link, so TIME-WAIT would only keep the table full. */
	if (flow && flow->tcp.fin == FIN_FED && flow->tcp.has_ended &&
	    flow->tcp.last_acknowledged == flow->tcp.own_end)
		forget(flow);
}

static void feed(struct flow *flow, const uint8_t *frame, size_t size, const struct packet *packet)
{
	unsigned answers = flow->tcp.answers;

	if (packet->payload_size && flow->tcp.held == MAX_HELD &&
	    sequence_is_after(packet->sequence, flow->tcp.acknowledged))
		return;
	note(flow, packet);
	engine_feed(frame, size);
	flow = flows_find(packet);
	if (!flow)
		return;
	/* libslirp acknowledges an out-of-order segment at once, and keeps it whatever its size. */
	if (packet->payload_size && flow->tcp.answers != answers &&
	    sequence_is_after(packet->sequence, flow->tcp.acknowledged) &&
	    (!flow->tcp.held++ || sequence_is_after(packet->sequence, flow->tcp.held_until)))
		flow->tcp.held_until = packet->sequence;
	wind_down(flow);
}

/* A guest that has forgotten the flow answers with a reset. */
static void probe(const struct flow *flow)
{
	struct packet packet = packet_reverse(&flow->key);

	packet.flags = TH_ACK;
	packet.sequence = flow->tcp.last_acknowledged - 1;
	packet.acknowledged = flow->tcp.acknowledged;
	packet.window = flow->tcp.own_window;
	nic_send(&packet);
}

void tcp_pump(void)
{
	static uint64_t probe_ns;
	bool is_due = clock_now_ns() >= probe_ns;

	for (size_t i = flows.count; i--;) {
		struct flow *flow = flows.items[i];

		if (is_due && (flow->tcp.fin == FIN_FED || flow->tcp.has_ended))
			probe(flow);
		wind_down(flow);
	}
	if (is_due)
		probe_ns = clock_after_ms(PROBE_MS);
}

void tcp_receive(const struct nic_frame *frame)
{
	const struct packet *packet = &frame->packet;
	uint8_t control = packet->flags & (TH_SYN | TH_ACK | TH_RST | TH_FIN);
	struct flow *flow = flows_find(packet);

	if (!frame->has_checksum || packet->flags & WITHHELD_FLAGS)
		packet_seal(frame->data, WITHHELD_FLAGS);
	if (control == TH_SYN) {
		open_flow(packet);
	} else if (!flow) {
		nic_refuse(packet);
	} else if (flow->socket >= 0) {
		if (flow->confirms && control == (TH_SYN | TH_ACK))
			flow->confirms = sendto(flow->socket, "", 1, 0, NULL, 0) < 0;
		feed(flow, frame->data, frame->size, packet);
	}
}
