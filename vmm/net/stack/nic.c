/* Frames come and go as on a TAP, each after a virtio header. */
#include <linux/virtio_net.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "clock.h"
#include "dns.h"
#include "stack.h"

#define FRAMES_PER_TURN 32
#define DROP_REPORT_MS 1000
#define QUOTED_BYTES (PACKET_IP_BYTES + 8) /* of a packet, in the error about it */

static struct {
	int socket;
	bool readable;
	/* The guest's, and ours as libslirp makes it up. */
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

void nic_count_drop(enum gateway_drop kind)
{
	nic.drops[kind]++;
	nic.report_ns = MIN(nic.report_ns, clock_after_ms(DROP_REPORT_MS));
}

static void report_drops(void)
{
	for (uint32_t kind = 0; kind < DROP_KIND_COUNT; kind++) {
		if (nic.drops[kind])
			gateway_notify(&(struct gateway_message){
				.kind = GATEWAY_DROPPED, .result = kind, .sent = nic.drops[kind] });
		nic.drops[kind] = 0;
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

static void receive(uint8_t *frame, size_t size, bool has_checksum)
{
	struct packet packet;
	enum packet_kind kind = packet_parse(frame, size, &packet);

	if (kind == PACKET_MALFORMED ||
	    (kind == PACKET_IP && has_checksum && !packet_is_intact(frame))) {
		nic_count_drop(DROP_MALFORMED_FRAME);
		return;
	}
	if (kind == PACKET_UNSUPPORTED || packet.source != WIRE_GUEST_ADDRESS ||
	    IN_MULTICAST(packet.destination) || packet.destination == INADDR_BROADCAST) {
		nic_count_drop(DROP_UNSUPPORTED);
		return;
	}
	memcpy(nic.addresses, frame + ETH_ALEN, ETH_ALEN);
	if (packet.protocol == IPPROTO_TCP && (!has_checksum || packet.flags & TCP_WITHHELD))
		packet_seal(frame, TCP_WITHHELD);
	if (kind == PACKET_ARP)
		engine_feed_arp(frame, size);
	else if (packet.protocol == IPPROTO_TCP)
		tcp_receive(frame, size, &packet);
	else if (packet.protocol == IPPROTO_ICMP)
		receive_icmp(frame, &packet);
	else if (packet.destination == WIRE_GATEWAY_ADDRESS &&
		 packet.destination_port == NS_DEFAULTPORT)
		lookups_ask(&packet);
	else
		udp_receive(&packet);
}

void nic_watch(struct pollset *set)
{
	pollset_add(set, nic.socket, POLLIN, &nic.readable);
	pollset_add_deadline(set, nic.report_ns);
}

bool nic_pump(void)
{
	static struct {
		struct virtio_net_hdr_v1 header;
		uint8_t frame[PACKET_MAX_FRAME_BYTES];
	} in;
	ssize_t size = -1;

	for (int count = 0; nic.readable && count < FRAMES_PER_TURN; count++) {
		size = recv(nic.socket, &in, sizeof(in.header) + sizeof(in.frame), MSG_DONTWAIT);
		if (size < (ssize_t)sizeof(in.header))
			break;
		receive(in.frame, (size_t)size - sizeof(in.header),
			!(in.header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM));
	}
	if (!size || (nic.report_ns != CLOCK_NEVER && clock_now_ns() >= nic.report_ns))
		report_drops();
	return size;
}
