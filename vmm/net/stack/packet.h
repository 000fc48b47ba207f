/* Ethernet frames with IPv4 in them, taken apart and put together. */
#pragma once

#include <net/ethernet.h>
#include <netinet/in.h>

#include "util.h"

#define PACKET_MAX_FRAME_BYTES (ETH_HLEN + UINT16_MAX)
#define PACKET_IP_BYTES 20
#define PACKET_TCP_BYTES 20
#define PACKET_UDP_BYTES 8
#define PACKET_ICMP_BYTES 8
#define PACKET_MAX_SEGMENT_BYTES (UINT16_MAX - PACKET_IP_BYTES - PACKET_TCP_BYTES)
#define PACKET_MAX_DATAGRAM_BYTES (UINT16_MAX - PACKET_IP_BYTES - PACKET_UDP_BYTES)

enum packet_kind {
	PACKET_MALFORMED,
	PACKET_UNSUPPORTED, /* another protocol, a fragment, or IP options */
	PACKET_ARP,	    /* only the two addresses are filled in, and the operation in `flags` */
	PACKET_IP,
};

/* Numbers are in the host's byte order. */
struct packet {
	uint8_t protocol;
	uint32_t source, destination;
	uint16_t source_port, destination_port;
	uint32_t sequence, acknowledged;
	uint8_t flags;
	uint16_t window;
	const uint8_t *payload; /* For ICMP, it includes the ICMP header. */
	size_t payload_size;
	/* A SYN's options. In a large segment, `mss` is the size of the parts it stands for. */
	uint16_t mss;
	bool has_scale;
	uint8_t scale;
};

/* Checks all but the checksum of TCP, UDP or ICMP. */
enum packet_kind packet_parse(const uint8_t *frame, size_t size, struct packet *packet);

/* Verifies that checksum, in a PACKET_IP. */
bool packet_is_intact(const uint8_t *frame);

/* Fills in all of FRAME but its two hardware addresses, and returns its size. */
size_t packet_build(const struct packet *packet, uint8_t *frame);

/*
 * The same for a TCP segment whose payload is sent from where it is, and whose checksum is left to
 * the NIC. It returns the size of the headers.
 */
size_t packet_build_headers(const struct packet *packet, uint8_t *frame);

/* Completes an ARP request or reply, in a FRAME that has its two hardware addresses. */
size_t packet_build_arp(const struct packet *packet, uint8_t *frame);

/* Returns a packet with the protocol, addresses and ports of a reply. */
struct packet packet_reverse(const struct packet *packet);

/* TCP's sequence numbers wrap around. */
static inline bool sequence_is_after(uint32_t one, uint32_t other)
{
	return (int32_t)(one - other) > 0;
}

static inline uint16_t load16(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static inline uint32_t load32(const uint8_t *bytes)
{
	return (uint32_t)load16(bytes) << 16 | load16(bytes + 2);
}

static inline void store16(uint8_t *bytes, size_t value)
{
	bytes[0] = (uint8_t)(value >> 8);
	bytes[1] = (uint8_t)value;
}

static inline void store32(uint8_t *bytes, uint32_t value)
{
	store16(bytes, value >> 16);
	store16(bytes + 2, value);
}
