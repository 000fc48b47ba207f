#include "dns.h"

#include <resolv.h>
#include <string.h>

#include "packet.h"

#define TTL_S 30
#define MAX_DATAGRAM_BYTES 4096
#define EDNS_BYTES (1 + NS_RRFIXEDSZ) /* an OPT record with no options */

enum {
	FLAGS_AT = 2,
	QUESTIONS_AT = 4,
	ANSWERS_AT = 6,
	ADDITIONAL_AT = 10,
};

/* Offsets in a record, counted from the end of its name. */
enum {
	CLASS_AT = 2,
	TTL_AT = 4,
	DATA_SIZE_AT = 8,
};

enum {
	IS_RESPONSE = 0x8000,
	OPCODE = 0x7800,
	IS_TRUNCATED = 0x200,
	RECURSION_DESIRED = 0x100,
	RECURSION_AVAILABLE = 0x80,
	CODE = 0xf,
	POINTER = 0xc000,
};

/*
 * REST follows the question. The class of an OPT record is the largest answer that the client
 * takes.
 */
static void read_edns(const uint8_t *rest, size_t size, struct dns_query *query)
{
	query->has_edns = size >= EDNS_BYTES && !rest[0] && load16(rest + 1) == ns_t_opt;
	size_t wanted = query->has_edns ? load16(rest + 1 + CLASS_AT) : 0;
	query->max_datagram_bytes = MIN(MAX(wanted, NS_PACKETSZ), MAX_DATAGRAM_BYTES);
}

/* The question is the first name in its message, so it cannot be compressed. */
bool dns_parse(const uint8_t *bytes, size_t size, struct dns_query *query)
{
	size_t at = NS_HFIXEDSZ, whole_size = size;
	char *name = query->name;

	size = MIN(size, DNS_MAX_QUERY_BYTES);
	if (size <= NS_HFIXEDSZ + NS_QFIXEDSZ ||
	    load16(bytes + FLAGS_AT) & (IS_RESPONSE | OPCODE) || load16(bytes + QUESTIONS_AT) != 1)
		return false;
	for (size_t length; (length = bytes[at++]);) {
		if (length > NS_MAXLABEL || at + length + NS_QFIXEDSZ >= size)
			return false;
		if (name > query->name)
			*name++ = '.';
		for (; length; length--, at++)
			*name++ = (char)(bytes[at] > ' ' && bytes[at] <= '~' && bytes[at] != '.'
						 ? bytes[at]
						 : '?');
	}
	*name = '\0';
	query->type = load16(bytes + at);
	query->size = at + NS_QFIXEDSZ;
	memcpy(query->bytes, bytes, query->size);
	read_edns(bytes + query->size, whole_size - query->size, query);
	return load16(bytes + at + NS_INT16SZ) == ns_c_in;
}

/* Writes all of an answer but its COUNT records, which end at END. Returns its size. */
static size_t complete(const struct dns_query *query, unsigned flags, unsigned count,
		       uint8_t *answer, size_t end)
{
	memcpy(answer, query->bytes, query->size);
	store16(answer + FLAGS_AT, IS_RESPONSE | (load16(answer + FLAGS_AT) & RECURSION_DESIRED) |
					   RECURSION_AVAILABLE | flags);
	memset(answer + ANSWERS_AT, 0, NS_HFIXEDSZ - ANSWERS_AT);
	store16(answer + ANSWERS_AT, count);
	if (!query->has_edns)
		return end;
	store16(answer + ADDITIONAL_AT, 1);
	memset(answer + end, 0, EDNS_BYTES);
	store16(answer + end + 1, ns_t_opt);
	store16(answer + end + 1 + CLASS_AT, MAX_DATAGRAM_BYTES);
	return end + EDNS_BYTES;
}

size_t dns_answer(const struct dns_query *query, unsigned code, uint32_t address, const char *name,
		  uint8_t answer[NS_MAXMSG])
{
	uint8_t *record = answer + query->size + NS_INT16SZ, *data = record + NS_RRFIXEDSZ;
	int size = 0;

	if (query->type == ns_t_a && address) {
		store32(data, address);
		size = NS_INADDRSZ;
	} else if (query->type == ns_t_ptr && name[0]) {
		size = dn_comp(name, data, NS_MAXCDNAME, NULL, NULL);
	}
	if (code != ns_r_noerror || size <= 0)
		return complete(query, code & CODE, 0, answer, query->size);
	store16(answer + query->size, POINTER | NS_HFIXEDSZ);
	store16(record, query->type);
	store16(record + CLASS_AT, ns_c_in);
	store32(record + TTL_AT, TTL_S);
	store16(record + DATA_SIZE_AT, (size_t)size);
	return complete(query, ns_r_noerror, 1, answer, (size_t)(data + size - answer));
}

static bool is_response_to(const struct dns_query *query, const uint8_t *response, size_t size)
{
	size_t type_at = query->size - NS_QFIXEDSZ;

	return size >= query->size && load16(response + QUESTIONS_AT) == 1 &&
	       strncasecmp((const char *)response + NS_HFIXEDSZ,
			   (const char *)query->bytes + NS_HFIXEDSZ, type_at - NS_HFIXEDSZ) == 0 &&
	       memcmp(response + type_at, query->bytes + type_at, NS_QFIXEDSZ) == 0;
}

/* Returns where the record at AT ends, or 0 if it is malformed. */
static size_t skip_record(const uint8_t *response, size_t size, size_t at, uint16_t *type)
{
	int name_size = dn_skipname(response + at, response + size);

	if (name_size < 0 || (at += (size_t)name_size) + NS_RRFIXEDSZ > size)
		return 0;
	*type = load16(response + at);
	at += NS_RRFIXEDSZ + (size_t)load16(response + at + DATA_SIZE_AT);
	return at <= size ? at : 0;
}

/*
 * Records are removed only from the end, so the backward pointers of compressed names stay valid.
 */
size_t dns_filter(const struct dns_query *query, uint8_t response[NS_MAXMSG], size_t size,
		  size_t limit)
{
	size_t end = query->size;
	unsigned count = 0;

	if (!is_response_to(query, response, size))
		return complete(query, ns_r_servfail, 0, response, query->size);
	unsigned flags = load16(response + FLAGS_AT) & CODE;
	for (uint16_t type; count < load16(response + ANSWERS_AT); count++) {
		size_t next = skip_record(response, size, end, &type);

		if (!next)
			return complete(query, ns_r_servfail, 0, response, query->size);
		if (type != query->type && type != ns_t_cname && type != ns_t_dname)
			break;
		if (next + (query->has_edns ? EDNS_BYTES : 0) > limit)
			return complete(query, flags | IS_TRUNCATED, count, response, end);
		end = next;
	}
	return complete(query, flags, count, response, end);
}
