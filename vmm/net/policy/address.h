/* IPv4 and IPv6 addresses and ranges, and which of them are not public. */
#pragma once

#include <netinet/in.h>

#include "util.h"

#define ADDRESS_TEXT_BYTES INET6_ADDRSTRLEN
#define ADDRESS_BITS 128

/* An IPv4 address is kept in its IPv6-mapped form, in ::ffff:0:0/96. */
struct address {
	uint8_t bytes[ADDRESS_BITS / 8];
};

struct range {
	struct address base;
	unsigned bits; /* The prefix length, out of 128 for IPv4 too. */
};

struct socket_address {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	};
	socklen_t size;
};

/* NUMBER is in the host's byte order. */
struct address address_from_ipv4(uint32_t number);

bool address_is_ipv4(const struct address *address);
bool address_equals(const struct address *one, const struct address *other);
bool address_parse(const char *text, struct address *address);
void address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES]);

struct socket_address address_to_socket(const struct address *address, uint16_t port);

/* False if SOCKET is NULL, or of neither family. */
bool address_from_socket(const struct sockaddr *socket, struct address *address);

/* ADDRESS or ADDRESS/LENGTH, with no bit set past the length. */
bool range_parse(const char *text, struct range *range);

/* An IPv6 address that wraps an IPv4 one, as with NAT64, is in the ranges of both. */
bool range_contains(const struct range *range, const struct address *address);

struct address_class {
	const char *name; /* Such as "loopback". It is NULL for a public address. */
	unsigned bits;	  /* The prefix length of the range that defines the class. */
};

struct address_class address_classify(const struct address *address);
