#include "nic.h"

#include <linux/virtio_net.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "clock.h"
#include "jail_child.h"
#include "wire.h"

#define FRAMES_PER_TURN 32
#define DROP_REPORT_MS 1000
#define QUOTED_BYTES (PACKET_IP_BYTES + 8) /* An ICMP error quotes so much of a packet. */

static struct {
	int socket;
	bool readable, is_closed;
	unsigned budget; /* How many more frames may be read in this turn. */
	/* The guest's hardware address, and then ours, which must be the one that libslirp uses. */
	uint8_t addresses[2 * ETH_ALEN];
	uint64_t drops[DROP_KIND_COUNT], report_ns;
} nic = { .addresses = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x52, 0x55 },
	  .report_ns = CLOCK_NEVER };

void nic_open(int socket)
{
	nic.socket = socket;
	store32(nic.addresses + sizeof(nic.addresses) - sizeof(uint32_t), WIRE_GATEWAY_ADDRESS);
}

void nic_send_frame(const void *frame, size_t size)
{
	static struct virtio_net_hdr_v1 header = { .flags = VIRTIO_NET_HDR_F_DATA_VALID };
	const struct iovec parts[] = { { &header, sizeof(header) }, { (void *)frame, size } };

	(void)!writev(nic.socket, parts, ARRAY_LEN(parts));
}

void nic_send(const struct packet *packet)
{
	static uint8_t frame[PACKET_MAX_FRAME_BYTES];

	memcpy(frame, nic.addresses, sizeof(nic.addresses));
	nic_send_frame(frame, packet_build(packet, frame));
}

static void send_reset(const struct packet *packet)
{
	struct packet reset = packet_reverse(packet);

	reset.flags = packet->flags & TH_ACK ? TH_RST : TH_RST | TH_ACK;
	reset.sequence = packet->acknowledged;
	reset.acknowledged =
		packet->sequence + (uint32_t)packet->payload_size + !!(packet->flags & TH_SYN);
	if (!(packet->flags & TH_RST))
		nic_send(&reset);
}

static void send_unreachable(struct packet packet)
{
	bool is_udp = packet.protocol == IPPROTO_UDP;
	uint8_t quote[ETH_HLEN + QUOTED_BYTES], error[PACKET_ICMP_BYTES + QUOTED_BYTES] = {
		ICMP_DEST_UNREACH, is_udp ? ICMP_PORT_UNREACH : ICMP_PKT_FILTERED
	};

	packet.payload_size = is_udp ? 0 : PACKET_ICMP_BYTES;
	packet_build(&packet, quote);
	memcpy(error + PACKET_ICMP_BYTES, quote + ETH_HLEN, QUOTED_BYTES);
	nic_send(&(struct packet){ .protocol = IPPROTO_ICMP,
				   .source = WIRE_GATEWAY_ADDRESS,
				   .destination = packet.source,
				   .payload = error,
				   .payload_size = sizeof(error) });
}

void nic_refuse(const struct packet *packet)
{
	if (packet->protocol == IPPROTO_TCP)
		send_reset(packet);
	else
		send_unreachable(*packet);
}

void nic_count_drop(enum gateway_drop reason)
{
	nic.drops[reason]++;
	nic.report_ns = MIN(nic.report_ns, clock_after_ms(DROP_REPORT_MS));
}

static void report_drops(void)
{
	for (uint32_t reason = 0; reason < DROP_KIND_COUNT; reason++) {
		const struct stack_event event = { STACK_DROPPED,
						   .dropped = { reason, nic.drops[reason] } };

		if (nic.drops[reason])
			jail_write(&event, sizeof(event));
		nic.drops[reason] = 0;
	}
	nic.report_ns = CLOCK_NEVER;
}

/* Only the gateway itself answers a ping. */
static void receive_icmp(uint8_t *frame, const struct packet *packet)
{
	uint8_t *type = frame + (packet->payload - frame);
	struct packet reply = packet_reverse(packet);

	if (*type != ICMP_ECHO || packet->destination != WIRE_GATEWAY_ADDRESS) {
		nic_count_drop(DROP_UNSUPPORTED);
		if (*type == ICMP_ECHO)
			nic_refuse(packet);
		return;
	}
	*type = ICMP_ECHOREPLY;
	reply.payload = packet->payload;
	reply.payload_size = packet->payload_size;
	nic_send(&reply);
}

/* Returns whether the frame is for the rest of the stack. */
static bool screen(struct nic_frame *frame)
{
	const struct packet *packet = &frame->packet;

	frame->kind = packet_parse(frame->data, frame->size, &frame->packet);
	if (frame->kind == PACKET_MALFORMED ||
	    (frame->kind == PACKET_IP && frame->has_checksum && !packet_is_intact(frame->data))) {
		nic_count_drop(DROP_MALFORMED_FRAME);
		return false;
	}
	if (frame->kind == PACKET_UNSUPPORTED || packet->source != WIRE_GUEST_ADDRESS ||
	    IN_MULTICAST(packet->destination) || packet->destination == INADDR_BROADCAST) {
		nic_count_drop(DROP_UNSUPPORTED);
		return false;
	}
	memcpy(nic.addresses, frame->data + ETH_ALEN, ETH_ALEN);
	if (packet->protocol == IPPROTO_ICMP)
		receive_icmp(frame->data, packet);
	return packet->protocol != IPPROTO_ICMP;
}

void nic_watch(struct pollset *set)
{
	nic.budget = FRAMES_PER_TURN;
	pollset_add(set, nic.is_closed ? -1 : nic.socket, POLLIN, &nic.readable);
	pollset_add_deadline(set, nic.report_ns);
}

bool nic_receive(struct nic_frame *frame)
{
	static struct {
		struct virtio_net_hdr_v1 header;
		uint8_t frame[PACKET_MAX_FRAME_BYTES];
	} in;

	while (nic.readable && nic.budget) {
		ssize_t size =
			recv(nic.socket, &in, sizeof(in.header) + sizeof(in.frame), MSG_DONTWAIT);

		nic.budget--;
		nic.is_closed = size == 0;
		if (size < (ssize_t)sizeof(in.header))
			break;
		frame->data = in.frame;
		frame->size = (size_t)size - sizeof(in.header);
		frame->has_checksum = !(in.header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM);
		if (screen(frame))
			return true;
	}
	if (nic.report_ns != CLOCK_NEVER && (nic.is_closed || clock_now_ns() >= nic.report_ns))
		report_drops();
	return false;
}

bool nic_has_guest(void)
{
	return !nic.is_closed;
}
