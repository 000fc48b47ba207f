/* The gateway's small parsers: frames, DNS messages, and the first bytes of a stream. */
#include <netinet/tcp.h>

#include "dns.h"
#include "fuzz.h"
#include "packet.h"
#include "sniff.h"

static void read_frame(uint8_t *frame, size_t size)
{
	struct packet packet;

	if (packet_parse(frame, size, &packet) != PACKET_IP)
		return;
	HOLDS(packet.payload >= frame && packet.payload + packet.payload_size <= frame + size);
	HOLDS(!packet.has_scale || packet.flags & TH_SYN);
	packet_is_intact(frame);
}

/* The same bytes then serve as the response, which so has the right question. */
static void read_query(const uint8_t *bytes, size_t size)
{
	static uint8_t answer[NS_MAXMSG];
	struct dns_query query;

	if (size > sizeof(answer) || !dns_parse(bytes, size, &query))
		return;
	HOLDS(query.size <= size &&
	      dns_answer(&query, ns_r_noerror, 1, query.name, answer) >= query.size);
	memcpy(answer, bytes, size);
	size_t kept = dns_filter(&query, answer, size, query.max_datagram_bytes);
	HOLDS(kept >= query.size && kept <= query.max_datagram_bytes);
	for (const char *letter = query.name; *letter; letter++)
		HOLDS(*letter > ' ' && *letter <= '~');
}

/* More bytes never change a verdict, or a name could be judged and another one served. */
static void read_stream(const char *bytes, size_t size)
{
	struct sniff whole = sniff(bytes, size), part = sniff(bytes, size - size / 3);

	if (part.kind == SNIFF_TLS || part.kind == SNIFF_HTTP)
		HOLDS(whole.kind == part.kind && whole.name_size == part.name_size &&
		      memcmp(whole.name, part.name, part.name_size) == 0);
	HOLDS(whole.name_size <= sizeof(whole.name));
}

void fuzz_one(struct input *input)
{
	struct iovec bytes = take_rest(input);
	AUTO_FREE void *copy = copy_exactly(bytes);

	read_query(copy, bytes.iov_len);
	read_stream(copy, bytes.iov_len);
	read_frame(copy, bytes.iov_len);
}
