/* Queries of the DNS (RFC 1035), and answers with at most one address. */
#pragma once

#include <arpa/nameser.h>

#include "util.h"

#define DNS_MAX_QUERY_BYTES (NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ)
#define DNS_MAX_ANSWER_BYTES (DNS_MAX_QUERY_BYTES + NS_INT16SZ + NS_RRFIXEDSZ + NS_INADDRSZ)

struct dns_query {
	char name[NS_MAXCDNAME]; /* with a '?' for each byte that is a dot or cannot be printed */
	uint16_t type;
	size_t size;
	uint8_t bytes[DNS_MAX_QUERY_BYTES]; /* the header and the question */
};

bool dns_parse(const uint8_t *bytes, size_t size, struct dns_query *query);

/* ADDRESS is given only if CODE is no error and an address was asked for. Returns the size. */
size_t dns_answer(const struct dns_query *query, unsigned code, uint32_t address,
		  uint8_t answer[DNS_MAX_ANSWER_BYTES]);
