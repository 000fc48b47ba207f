#include "restored.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

#include "fd.h"
#include "freezer.h"
#include "gateway.h"
#include "init.h"
#include "setup.h"
#include "wall_clock.h"

/*
 * Sends a socket a SYN from its peer's address. TCP answers that with an ACK (RFC 5961). The new
 * gateway does not know the connection and resets it. The addresses are in network order.
 */
static void send_probe(int raw, uint32_t own, uint16_t own_port, uint32_t peer, uint16_t peer_port)
{
	const struct sockaddr_in to = { .sin_family = AF_INET, .sin_addr.s_addr = own };
	struct {
		struct iphdr ip;
		struct tcphdr tcp;
	} packet = {
		{ .version = 4,
		  .ihl = 5,
		  .ttl = 1,
		  .protocol = IPPROTO_TCP,
		  .saddr = peer,
		  .daddr = own },
		{ .source = htons(peer_port), .dest = htons(own_port), .doff = 5, .syn = 1 },
	};
	const uint16_t *word = (const void *)&packet.ip.saddr, *end = (const void *)(&packet + 1);
	uint32_t sum = htons(IPPROTO_TCP + sizeof(packet.tcp));

	while (word < end)
		sum += *word++;
	sum = (sum & UINT16_MAX) + (sum >> 16);
	packet.tcp.check = (uint16_t) ~(sum + (sum >> 16));
	sendto(raw, &packet, sizeof(packet), 0, (const struct sockaddr *)&to, sizeof(to));
}

/* Reads the next ADDRESS:PORT of a line. Of an IPv6 address it gives the IPv4 one inside. */
static char *read_end(char *text, uint32_t *address, uint16_t *port)
{
	char *colon = strchr(text, ':');

	if (!colon || colon < text + 8)
		return text;
	*address = (uint32_t)strtoul(colon - 8, NULL, 16);
	*port = (uint16_t)strtoul(colon + 1, &text, 16);
	return text;
}

/*
 * Resets each open TCP connection, since the gateway is a new one. A program that only waits on a
 * connection would otherwise hang.
 */
static void reset_flows(const char *path)
{
	AUTO_FCLOSE FILE *table = fopen(path, "re");
	AUTO_CLOSE int raw = -1;

	for (char line[256], *rest; table && fgets(line, sizeof(line), table);) {
		uint32_t own = 0, peer = 0;
		uint16_t own_port = 0, peer_port = 0;

		if ((rest = strchr(line, ':')))
			read_end(read_end(rest + 1, &own, &own_port), &peer, &peer_port);
		if (own != htonl(WIRE_GUEST_ADDRESS) || !peer_port || peer == own ||
		    strstr(line, " 06 ") /* TIME-WAIT */)
			continue;
		if (raw < 0)
			raw = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
		send_probe(raw, own, own_port, peer, peer_port);
	}
}

int restored_catch_up(const struct wire_frame *frame, struct error *err)
{
	struct wire_restored restored = { 0 };

	memcpy(&restored, frame->payload, MIN(frame->header.size, sizeof(restored)));
	wall_clock_set(restored.wall_ns);
	if (gateway_has_joined()) {
		reset_flows("/proc/net/tcp");
		reset_flows("/proc/net/tcp6");
	}
	if (restored.hostname[0]) {
		/* The kernel sees the new generation id only later, or never without the driver. */
		if (identity_reseed(restored.seed, err) < 0)
			return -1;
		hostname_set(restored.hostname);
		identity_assume(restored.machine_id);
		init_restart_journal();
	}
	freezer_thaw();
	return 0;
}
