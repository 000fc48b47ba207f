#include "dns.h"

#include <string.h>

#include "packet.h"

#define TTL_S 30

enum {
	FLAGS_AT = 2,
	QUESTIONS_AT = 4,
	ANSWERS_AT = 6,
};

enum {
	IS_RESPONSE = 0x8000,
	OPCODE = 0x7800,
	RECURSION_DESIRED = 0x100,
	RECURSION_AVAILABLE = 0x80,
	CODE = 0xf,
	POINTER = 0xc000,
};

/* A question is the first name in its message, so there is none that it could point to. */
bool dns_parse(const uint8_t *bytes, size_t size, struct dns_query *query)
{
	size_t at = NS_HFIXEDSZ;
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
	return load16(bytes + at + NS_INT16SZ) == ns_c_in;
}

size_t dns_answer(const struct dns_query *query, unsigned code, uint32_t address,
		  uint8_t answer[DNS_MAX_ANSWER_BYTES])
{
	uint8_t *record = mempcpy(answer, query->bytes, query->size);

	store16(answer + FLAGS_AT, IS_RESPONSE | (load16(answer + FLAGS_AT) & RECURSION_DESIRED) |
					   RECURSION_AVAILABLE | (code & CODE));
	memset(answer + ANSWERS_AT, 0, NS_HFIXEDSZ - ANSWERS_AT);
	if (code != ns_r_noerror || query->type != ns_t_a)
		return query->size;
	store16(answer + ANSWERS_AT, 1);
	store16(record, POINTER | NS_HFIXEDSZ);
	store16(record + 2, ns_t_a);
	store16(record + 4, ns_c_in);
	store32(record + 6, TTL_S);
	store16(record + 10, NS_INADDRSZ);
	store32(record + 12, address);
	return query->size + NS_INT16SZ + NS_RRFIXEDSZ + NS_INADDRSZ;
}
