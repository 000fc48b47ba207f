/* RFC 791, 792, 768, 9293 and 826. The guest chooses every length, and nothing is aligned. */
#include "packet.h"

#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

#define IP_AT(member) offsetof(struct iphdr, member)
#define TCP_AT(member) offsetof(struct tcphdr, member)
#define TCP_OFFSET_AT 12
#define UDP_LENGTH_AT 4
#define PLAIN_IPV4 0x45 /* the version, and a header with no options */

#define ARP_PREAMBLE "\0\1\x08\0\6\4" /* for IPv4 on Ethernet */
#define ARP_OPERATION_AT 6
#define ARP_SENDER_AT 14 /* Each address follows its owner's hardware address. */
#define ARP_TARGET_AT 24
#define ARP_BYTES 28

static const struct transport {
	uint8_t protocol, header_bytes, checksum_at;
} transports[] = {
	{ IPPROTO_TCP, PACKET_TCP_BYTES, TCP_AT(th_sum) },
	{ IPPROTO_UDP, PACKET_UDP_BYTES, 6 },
	{ IPPROTO_ICMP, PACKET_ICMP_BYTES, 2 },
};

static const struct transport *transport_of(uint8_t protocol)
{
	FOR_EACH (transport, transports)
		if (transport->protocol == protocol)
			return transport;
	return NULL;
}

/* RFC 1071: words of any width and byte order give the same sum, in that order. */
static uint16_t add_up(uint64_t sum, const uint8_t *bytes, size_t size)
{
	uint64_t word, carries = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < size / sizeof(word); at++) {
		memcpy(&word, bytes + at * sizeof(word), sizeof(word));
		carries += __builtin_add_overflow(sum, word, &sum);
	}
	word = 0;
	memcpy(&word, bytes + align_down(size, sizeof(word)), size % sizeof(word));
	carries += __builtin_add_overflow(sum, word, &sum);
	for (sum = (sum >> 32) + (uint32_t)sum + carries; sum >> 16;)
		sum = (sum >> 16) + (uint16_t)sum;
	return (uint16_t)sum;
}

static size_t transport_size(const uint8_t *ip)
{
	return load16(ip + IP_AT(tot_len)) - (size_t)PACKET_IP_BYTES;
}

static uint16_t add_up_pseudo_header(const uint8_t *ip)
{
	uint8_t pseudo[12] = { [9] = ip[IP_AT(protocol)] };

	memcpy(pseudo, ip + IP_AT(saddr), 2 * sizeof(uint32_t));
	store16(pseudo + 10, transport_size(ip));
	return ip[IP_AT(protocol)] == IPPROTO_ICMP ? 0 : add_up(0, pseudo, sizeof(pseudo));
}

static uint16_t add_up_transport(const uint8_t *ip)
{
	return add_up(add_up_pseudo_header(ip), ip + PACKET_IP_BYTES, transport_size(ip));
}

static enum packet_kind parse_arp(const uint8_t *arp, size_t size, struct packet *packet)
{
	if (size < ARP_BYTES || memcmp(arp, ARP_PREAMBLE, sizeof(ARP_PREAMBLE) - 1) != 0)
		return PACKET_MALFORMED;
	uint16_t operation = load16(arp + ARP_OPERATION_AT);
	if (operation != ARPOP_REQUEST && operation != ARPOP_REPLY)
		return PACKET_UNSUPPORTED;
	packet->flags = (uint8_t)operation;
	packet->source = load32(arp + ARP_SENDER_AT);
	packet->destination = load32(arp + ARP_TARGET_AT);
	return PACKET_ARP;
}

/* An option with a wrong length ends the list. */
static void parse_syn_options(const uint8_t *option, size_t left, struct packet *packet)
{
	for (size_t size; left >= 2 && *option != TCPOPT_EOL; option += size, left -= size) {
		size = *option == TCPOPT_NOP ? 1 : option[1];
		if (*option != TCPOPT_NOP && (size < 2 || size > left))
			return;
		if (*option == TCPOPT_MAXSEG && size == TCPOLEN_MAXSEG)
			packet->mss = load16(option + 2);
		if (*option == TCPOPT_WINDOW && size == TCPOLEN_WINDOW) {
			packet->has_scale = true;
			packet->scale = option[2];
		}
	}
}

static enum packet_kind parse_transport(const uint8_t *bytes, size_t size, struct packet *packet)
{
	const struct transport *transport = transport_of(packet->protocol);
	size_t header = 0;

	if (!transport)
		return PACKET_UNSUPPORTED;
	if (size < transport->header_bytes)
		return PACKET_MALFORMED;
	if (packet->protocol != IPPROTO_ICMP) {
		packet->source_port = load16(bytes);
		packet->destination_port = load16(bytes + 2);
		header = packet->protocol == IPPROTO_TCP ? (bytes[TCP_OFFSET_AT] >> 4) * 4U
							 : PACKET_UDP_BYTES;
		if (!packet->destination_port || header < transport->header_bytes || header > size)
			return PACKET_MALFORMED;
	}
	if (packet->protocol == IPPROTO_UDP && load16(bytes + UDP_LENGTH_AT) != size)
		return PACKET_MALFORMED;
	if (packet->protocol == IPPROTO_TCP) {
		packet->sequence = load32(bytes + TCP_AT(th_seq));
		packet->acknowledged = load32(bytes + TCP_AT(th_ack));
		packet->flags = bytes[TCP_AT(th_flags)];
		packet->window = load16(bytes + TCP_AT(th_win));
		if (packet->flags & TH_SYN)
			parse_syn_options(bytes + transport->header_bytes,
					  header - transport->header_bytes, packet);
	}
	packet->payload = bytes + header;
	packet->payload_size = size - header;
	return PACKET_IP;
}

static enum packet_kind parse_ip(const uint8_t *ip, size_t size, struct packet *packet)
{
	if (size < PACKET_IP_BYTES || ip[0] >> 4 != IPVERSION || ip[0] < PLAIN_IPV4)
		return PACKET_MALFORMED;
	size_t total = load16(ip + IP_AT(tot_len));
	if (ip[0] != PLAIN_IPV4)
		return PACKET_UNSUPPORTED;
	if (total < PACKET_IP_BYTES || total > size || !ip[IP_AT(ttl)] ||
	    add_up(0, ip, PACKET_IP_BYTES) != UINT16_MAX)
		return PACKET_MALFORMED;
	if (load16(ip + IP_AT(frag_off)) & ~IP_DF)
		return PACKET_UNSUPPORTED;
	packet->protocol = ip[IP_AT(protocol)];
	packet->source = load32(ip + IP_AT(saddr));
	packet->destination = load32(ip + IP_AT(daddr));
	return parse_transport(ip + PACKET_IP_BYTES, total - PACKET_IP_BYTES, packet);
}

enum packet_kind packet_parse(const uint8_t *frame, size_t size, struct packet *packet)
{
	*packet = (struct packet){ 0 };
	if (size < ETH_HLEN)
		return PACKET_MALFORMED;
	switch (load16(frame + offsetof(struct ethhdr, h_proto))) {
	case ETH_P_ARP:
		return parse_arp(frame + ETH_HLEN, size - ETH_HLEN, packet);
	case ETH_P_IP:
		return parse_ip(frame + ETH_HLEN, size - ETH_HLEN, packet);
	default:
		return PACKET_UNSUPPORTED;
	}
}

static size_t checksum_at(const uint8_t *ip)
{
	return PACKET_IP_BYTES + transport_of(ip[IP_AT(protocol)])->checksum_at;
}

bool packet_is_intact(const uint8_t *frame)
{
	const uint8_t *ip = frame + ETH_HLEN;

	return (ip[IP_AT(protocol)] == IPPROTO_UDP && !load16(ip + checksum_at(ip))) ||
	       add_up_transport(ip) == UINT16_MAX;
}

/* Returns their size. */
static size_t build_syn_options(const struct packet *packet, uint8_t *at)
{
	uint8_t options[] = { TCPOPT_MAXSEG,  TCPOLEN_MAXSEG, 0, 0, TCPOPT_NOP, TCPOPT_WINDOW,
			      TCPOLEN_WINDOW, packet->scale };
	size_t size = packet->has_scale ? sizeof(options) : TCPOLEN_MAXSEG;

	store16(options + 2, packet->mss);
	memcpy(at, options, size);
	return size;
}

/* Leaves the checksum zero, and returns the header's size. ICMP's header is part of its payload. */
static size_t build_transport(const struct packet *packet, uint8_t *bytes)
{
	if (packet->protocol == IPPROTO_ICMP)
		return 0;
	size_t header = transport_of(packet->protocol)->header_bytes;

	memset(bytes, 0, header);
	store16(bytes, packet->source_port);
	store16(bytes + 2, packet->destination_port);
	if (packet->protocol == IPPROTO_UDP) {
		store16(bytes + UDP_LENGTH_AT, header + packet->payload_size);
		return header;
	}
	if (packet->flags & TH_SYN)
		header += build_syn_options(packet, bytes + header);
	store32(bytes + TCP_AT(th_seq), packet->sequence);
	store32(bytes + TCP_AT(th_ack), packet->acknowledged);
	bytes[TCP_OFFSET_AT] = (uint8_t)(header / 4 << 4);
	bytes[TCP_AT(th_flags)] = packet->flags;
	store16(bytes + TCP_AT(th_win), packet->window);
	return header;
}

static size_t build_headers(const struct packet *packet, uint8_t *frame)
{
	uint8_t *ip = frame + ETH_HLEN;
	size_t headers = PACKET_IP_BYTES + build_transport(packet, ip + PACKET_IP_BYTES);

	store16(frame + offsetof(struct ethhdr, h_proto), ETH_P_IP);
	memset(ip, 0, PACKET_IP_BYTES);
	ip[0] = PLAIN_IPV4;
	store16(ip + IP_AT(tot_len), headers + packet->payload_size);
	ip[IP_AT(ttl)] = IPDEFTTL;
	ip[IP_AT(protocol)] = packet->protocol;
	store32(ip + IP_AT(saddr), packet->source);
	store32(ip + IP_AT(daddr), packet->destination);
	memcpy(ip + IP_AT(check), &(uint16_t){ (uint16_t)~add_up(0, ip, PACKET_IP_BYTES) },
	       sizeof(uint16_t));
	return ETH_HLEN + headers;
}

static void store_checksum(uint8_t *ip, uint16_t checksum)
{
	memcpy(ip + checksum_at(ip), &checksum, sizeof(checksum));
}

size_t packet_build(const struct packet *packet, uint8_t *frame)
{
	size_t headers = build_headers(packet, frame);
	uint8_t *ip = frame + ETH_HLEN;

	if (packet->payload_size)
		memcpy(frame + headers, packet->payload, packet->payload_size);
	store_checksum(ip, 0);
	store_checksum(ip, (uint16_t)~add_up_transport(ip) ?: UINT16_MAX);
	return headers + packet->payload_size;
}

/* Virtio 1.2, section 5.1.6.2: the field holds the sum of the pseudo-header. */
size_t packet_build_headers(const struct packet *packet, uint8_t *frame)
{
	size_t headers = build_headers(packet, frame);

	store_checksum(frame + ETH_HLEN, add_up_pseudo_header(frame + ETH_HLEN));
	return headers;
}

size_t packet_build_arp(const struct packet *packet, uint8_t *frame)
{
	uint8_t *arp = frame + ETH_HLEN;

	store16(frame + offsetof(struct ethhdr, h_proto), ETH_P_ARP);
	memcpy(arp, ARP_PREAMBLE, sizeof(ARP_PREAMBLE) - 1);
	store16(arp + ARP_OPERATION_AT, packet->flags);
	memcpy(arp + ARP_SENDER_AT - ETH_ALEN, frame + ETH_ALEN, ETH_ALEN);
	store32(arp + ARP_SENDER_AT, packet->source);
	memcpy(arp + ARP_TARGET_AT - ETH_ALEN, frame, ETH_ALEN);
	store32(arp + ARP_TARGET_AT, packet->destination);
	return ETH_HLEN + ARP_BYTES;
}

struct packet packet_reverse(const struct packet *packet)
{
	return (struct packet){ .protocol = packet->protocol,
				.source = packet->destination,
				.destination = packet->source,
				.source_port = packet->destination_port,
				.destination_port = packet->source_port };
}
