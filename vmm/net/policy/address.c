#include "address.h"

#include <arpa/inet.h>
#include <string.h>

#include "text.h"

#define IPV4_BITS 32
#define IPV4_OFFSET ((ADDRESS_BITS - IPV4_BITS) / 8)

/*
 * These come from IANA's special-purpose registries and the clouds' manuals. The first match
 * counts. The ranges for documentation are left out: they lead nowhere, so tests can treat them as
 * public.
 */
static const struct {
	const char *range, *name;
} classes[] = {
	{ "169.254.169.254", "metadata" },
	{ "169.254.170.0/24", "metadata" },
	{ "100.100.100.200", "metadata" },
	{ "168.63.129.16", "metadata" },
	{ "192.0.0.192", "metadata" },
	{ "fd00:ec2::/32", "metadata" },
	{ "fd20:ce::254", "metadata" },
	{ "fd00:c1::a9fe:a9fe", "metadata" },
	{ "127.0.0.0/8", "loopback" },
	{ "::1", "loopback" },
	{ "10.0.0.0/8", "private" },
	{ "172.16.0.0/12", "private" },
	{ "192.168.0.0/16", "private" },
	{ "100.64.0.0/10", "private" },
	{ "fc00::/7", "private" },
	{ "fec0::/10", "private" },
	{ "169.254.0.0/16", "link-local" },
	{ "fe80::/10", "link-local" },
	{ "224.0.0.0/4", "multicast" },
	{ "ff00::/8", "multicast" },
	{ "0.0.0.0/8", "reserved" },
	{ "192.0.0.0/24", "reserved" },
	{ "192.88.99.0/24", "reserved" },
	{ "198.18.0.0/15", "reserved" },
	{ "240.0.0.0/4", "reserved" },
	{ "2001::/23", "reserved" },
	{ "::/3", "reserved" },
	{ "4000::/2", "reserved" },
	{ "8000::/1", "reserved" },
};

/* Prefixes after which an IPv4 address follows: NAT64 (RFC 6052) and 6to4 (RFC 3056). */
static const struct range wrappers[] = {
	{ { { 0x00, 0x64, 0xff, 0x9b } }, 96 },
	{ { { 0x20, 0x02 } }, 16 },
};

static const struct range ipv4_space = { { { [10] = 0xff, 0xff } }, ADDRESS_BITS - IPV4_BITS };

static struct address from_ipv4_bytes(const void *bytes)
{
	struct address address = ipv4_space.base;

	memcpy(address.bytes + IPV4_OFFSET, bytes, IPV4_BITS / 8);
	return address;
}

struct address address_from_ipv4(uint32_t number)
{
	return from_ipv4_bytes(&(uint32_t){ htonl(number) });
}

bool address_equals(const struct address *one, const struct address *other)
{
	return memcmp(one, other, sizeof(*one)) == 0;
}

static struct address keep_bits(struct address address, unsigned bits)
{
	for (unsigned i = bits / 8; i < sizeof(address.bytes); i++)
		address.bytes[i] &= i == bits / 8 ? (uint8_t)(0xff00 >> bits % 8) : 0;
	return address;
}

static bool has_prefix(const struct address *address, const struct range *prefix)
{
	struct address start = keep_bits(*address, prefix->bits);

	return address_equals(&start, &prefix->base);
}

bool address_is_ipv4(const struct address *address)
{
	return has_prefix(address, &ipv4_space);
}

bool address_parse(const char *text, struct address *address)
{
	*address = ipv4_space.base;
	return inet_pton(AF_INET, text, address->bytes + IPV4_OFFSET) == 1 ||
	       inet_pton(AF_INET6, text, address->bytes) == 1;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES])
{
	if (address_is_ipv4(address))
		inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, text, ADDRESS_TEXT_BYTES);
	else
		inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_BYTES);
}

struct socket_address address_to_socket(const struct address *address, uint16_t port)
{
	struct socket_address socket = { .ipv6 = { .sin6_family = AF_INET6,
						   .sin6_port = htons(port) },
					 .size = sizeof(socket.ipv6) };

	if (address_is_ipv4(address)) {
		socket.ipv4.sin_family = AF_INET;
		socket.size = sizeof(socket.ipv4);
		memcpy(&socket.ipv4.sin_addr, address->bytes + IPV4_OFFSET, IPV4_BITS / 8);
	} else {
		memcpy(&socket.ipv6.sin6_addr, address, sizeof(*address));
	}
	return socket;
}

bool address_from_socket(const struct sockaddr *socket, struct address *address)
{
	const void *either = socket;
	int family = socket ? socket->sa_family : AF_UNSPEC;

	if (family == AF_INET)
		*address = from_ipv4_bytes(&((const struct sockaddr_in *)either)->sin_addr);
	else if (family == AF_INET6)
		memcpy(address, &((const struct sockaddr_in6 *)either)->sin6_addr,
		       sizeof(*address));
	return family == AF_INET || family == AF_INET6;
}

bool range_parse(const char *text, struct range *range)
{
	char address[ADDRESS_TEXT_BYTES] = "";
	size_t size = strcspn(text, "/");
	uint64_t most = strchr(text, ':') ? ADDRESS_BITS : IPV4_BITS, length = most;

	if (!text_append(address, sizeof(address), "%.*s", (int)size, text) ||
	    !address_parse(address, &range->base) ||
	    (text[size] && !text_to_number(text + size + 1, most, &length)))
		return false;
	range->bits = (unsigned)(ADDRESS_BITS - most + length);
	return has_prefix(&range->base, range);
}

static struct address unwrap(const struct address *address)
{
	FOR_EACH (wrapper, wrappers)
		if (has_prefix(address, wrapper))
			return from_ipv4_bytes(address->bytes + wrapper->bits / 8);
	return *address;
}

static bool holds(const struct range *range, const struct address *address)
{
	return address_is_ipv4(&range->base) == address_is_ipv4(address) &&
	       has_prefix(address, range);
}

bool range_contains(const struct range *range, const struct address *address)
{
	struct address inner = unwrap(address);

	return holds(range, address) || holds(range, &inner);
}

struct address_class address_classify(const struct address *address)
{
	static struct range ranges[ARRAY_LEN(classes)];
	struct address inner = unwrap(address);

	for (size_t i = 0; i < ARRAY_LEN(classes); i++) {
		if (!ranges[i].bits)
			range_parse(classes[i].range, &ranges[i]);
		if (holds(&ranges[i], &inner))
			return (struct address_class){ classes[i].name, ranges[i].bits };
	}
	return (struct address_class){ 0 };
}
