#include "nic.h"

#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if_arp.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "clock.h"
#include "jail_child.h"
#include "wire.h"

/* A turn ends with acknowledgments, so it must end well before the guest has used its window. */
#define BYTES_PER_TURN (120 * KIB)
#define MIN_CHARGE_BYTES (4 * KIB) /* for each frame */
#define OWN_ADDRESS_PREFIX 0x5255
#define DROP_REPORT_MS 1000
#define QUOTED_BYTES (PACKET_IP_BYTES + 8) /* An ICMP error quotes so much of a packet. */

static struct {
	int socket;
	bool readable, is_closed;
	size_t turn_bytes; /* How much has been read in this turn. */
	bool knows_guest;
	uint16_t offloads;
	uint64_t drops[DROP_KIND_COUNT], report_ns;
} nic = { .report_ns = CLOCK_NEVER };

struct frame {
	struct virtio_net_hdr_v1 header;
	uint8_t bytes[PACKET_MAX_FRAME_BYTES];
};

/* It always begins with the guest's hardware address and ours. */
static struct frame outgoing;

/* A saved guest remembers our hardware address, so that must never change. */
void nic_open(int socket)
{
	uint8_t *own = outgoing.bytes + ETH_ALEN;

	nic.socket = socket;
	memset(outgoing.bytes, UINT8_MAX, ETH_ALEN);
	store16(own, OWN_ADDRESS_PREFIX);
	store32(own + sizeof(uint16_t), WIRE_GATEWAY_ADDRESS);
}

/* Sends SIZE bytes of `outgoing`, and then the REST. */
static void send_frame(struct virtio_net_hdr_v1 header, size_t size, struct iovec rest)
{
	const struct iovec parts[] = { { &outgoing, sizeof(header) + size }, rest };

	outgoing.header = header;
	(void)!writev(nic.socket, parts, ARRAY_LEN(parts));
}

static void send_offloaded(const struct packet *segment)
{
	size_t headers = packet_build_headers(segment, outgoing.bytes);
	struct virtio_net_hdr_v1 header = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
					    .csum_start = ETH_HLEN + PACKET_IP_BYTES,
					    .csum_offset = offsetof(struct tcphdr, th_sum) };

	if (segment->payload_size > segment->mss) {
		header.gso_type = VIRTIO_NET_HDR_GSO_TCPV4;
		header.gso_size = segment->mss;
		header.hdr_len = (uint16_t)headers;
	}
	send_frame(header, headers,
		   (struct iovec){ (void *)segment->payload, segment->payload_size });
}

void nic_send(const struct packet *packet)
{
	if (packet->protocol == IPPROTO_TCP && packet->payload_size && nic.offloads & TUN_F_CSUM)
		send_offloaded(packet);
	else
		send_frame((struct virtio_net_hdr_v1){ .flags = VIRTIO_NET_HDR_F_DATA_VALID },
			   packet_build(packet, outgoing.bytes), (struct iovec){ 0 });
}

bool nic_takes_large_segments(void)
{
	return nic.offloads & TUN_F_CSUM && nic.offloads & TUN_F_TSO4;
}

static void send_arp(uint8_t operation)
{
	const struct packet arp = { .source = WIRE_GATEWAY_ADDRESS,
				    .destination = WIRE_GUEST_ADDRESS,
				    .flags = operation };

	send_frame((struct virtio_net_hdr_v1){ 0 }, packet_build_arp(&arp, outgoing.bytes),
		   (struct iovec){ 0 });
}

bool nic_knows_guest(void)
{
	return nic.knows_guest;
}

void nic_ask_for_guest(void)
{
	send_arp(ARPOP_REQUEST);
}

static void send_reset(const struct packet *packet)
{
	struct packet reset = packet_reverse(packet);

	reset.flags = packet->flags & TH_ACK ? TH_RST : TH_RST | TH_ACK;
	reset.sequence = packet->acknowledged;
	reset.acknowledged = packet->sequence + (uint32_t)packet->payload_size +
			     !!(packet->flags & TH_SYN) + !!(packet->flags & TH_FIN);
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
static bool screen(struct frame *frame, size_t size, struct packet *packet)
{
	enum packet_kind kind = packet_parse(frame->bytes, size, packet);
	bool has_checksum = !(frame->header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM);

	if (kind == PACKET_MALFORMED ||
	    (kind == PACKET_IP && has_checksum && !packet_is_intact(frame->bytes))) {
		nic_count_drop(DROP_MALFORMED_FRAME);
		return false;
	}
	if (kind == PACKET_UNSUPPORTED || packet->source != WIRE_GUEST_ADDRESS ||
	    IN_MULTICAST(packet->destination) || packet->destination == INADDR_BROADCAST) {
		nic_count_drop(DROP_UNSUPPORTED);
		return false;
	}
	memcpy(outgoing.bytes, frame->bytes + ETH_ALEN, ETH_ALEN);
	nic.knows_guest = true;
	nic.offloads = frame->header.num_buffers;
	if (kind == PACKET_ARP && packet->flags == ARPOP_REQUEST &&
	    packet->destination == WIRE_GATEWAY_ADDRESS)
		send_arp(ARPOP_REPLY);
	if (packet->protocol == IPPROTO_ICMP)
		receive_icmp(frame->bytes, packet);
	return packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP;
}

void nic_watch(struct pollset *set)
{
	nic.turn_bytes = 0;
	pollset_add(set, nic.is_closed ? -1 : nic.socket, POLLIN, &nic.readable);
	pollset_add_deadline(set, nic.report_ns);
}

bool nic_receive(struct packet *packet)
{
	static struct frame incoming;

	while (nic.readable && nic.turn_bytes < BYTES_PER_TURN) {
		ssize_t size = recv(nic.socket, &incoming, sizeof(incoming), MSG_DONTWAIT);

		nic.is_closed = size == 0;
		if (size < (ssize_t)sizeof(incoming.header))
			break;
		nic.turn_bytes += MAX((size_t)size, MIN_CHARGE_BYTES);
		if (screen(&incoming, (size_t)size - sizeof(incoming.header), packet))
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
