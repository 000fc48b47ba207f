/* Queries of the DNS (RFC 1035, and RFC 6891 for EDNS), and the answers that a guest gets. */
#pragma once

#include <arpa/nameser.h>

#include "util.h"

#define DNS_MAX_QUERY_BYTES (NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ)

struct dns_query {
	char name[NS_MAXCDNAME]; /* with a '?' for each byte that is a dot or cannot be printed */
	uint16_t type;
	bool has_edns;
	size_t max_datagram_bytes; /* The largest answer that the client accepts by UDP. */
	size_t size;
	uint8_t bytes[DNS_MAX_QUERY_BYTES]; /* the header and the question */
};

bool dns_parse(const uint8_t *bytes, size_t size, struct dns_query *query);

/*
 * An answer of our own, with ADDRESS for a query of type A or with NAME for one of type PTR. It has
 * no record if that is 0 or "", or if CODE is an error. Returns its size.
 */
size_t dns_answer(const struct dns_query *query, unsigned code, uint32_t address, const char *name,
		  uint8_t answer[NS_MAXMSG]);

/*
 * Turns a name server's response, of SIZE bytes, into an answer of at most LIMIT, which is at least
 * NS_PACKETSZ. Only aliases and records of the type that was asked for stay. Returns its size.
 */
size_t dns_filter(const struct dns_query *query, uint8_t response[NS_MAXMSG], size_t size,
		  size_t limit);
