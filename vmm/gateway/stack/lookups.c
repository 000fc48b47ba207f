/* Each query becomes a question to the supervisor. None is passed on as it came. */
#include "dns.h"
#include "stack.h"
#include "text.h"

/* A ticket is a place here, which the answer frees. */
static struct lookup {
	bool is_waiting;
	struct packet reply;
	struct dns_query query;
} lookups[GATEWAY_MAX_LOOKUPS];

void lookups_ask(const struct packet *packet)
{
	struct lookup *lookup = lookups;

	while (lookup < lookups + ARRAY_LEN(lookups) && lookup->is_waiting)
		lookup++;
	if (lookup == lookups + ARRAY_LEN(lookups)) {
		card_count_drop(DROP_OVER_LIMIT);
		return;
	}
	if (!dns_parse(packet->payload, packet->payload_size, &lookup->query)) {
		card_count_drop(DROP_MALFORMED_DNS);
		return;
	}
	struct gateway_message question = { .kind = GATEWAY_LOOKUP,
					    .ticket = (uint32_t)(lookup - lookups),
					    .port = lookup->query.type };
	text_append(question.text, sizeof(question.text), "%s", lookup->query.name);
	lookup->is_waiting = true;
	lookup->reply = packet_reverse(packet);
	half_tell(&question);
}

void lookups_answer(const struct gateway_message *found)
{
	struct lookup *lookup = &lookups[found->ticket];
	uint8_t answer[DNS_MAX_ANSWER_BYTES];
	struct packet reply = lookup->reply;

	reply.payload = answer;
	reply.payload_size = dns_answer(&lookup->query, found->result, found->address, answer);
	card_send(&reply);
	lookup->is_waiting = false;
}
