#include "lookups.h"

#include <string.h>
#include <sys/socket.h>

#include "buffer.h"
#include "dns.h"
#include "fd.h"
#include "jail_child.h"
#include "nic.h"
#include "text.h"
#include "write_once.h"

/*
 * A request id is an index into this table. A UDP query holds its entry until it is answered, and a
 * TCP connection until it ends.
 */
static struct lookup {
	enum {
		LOOKUP_FREE,
		LOOKUP_READING_QUERY,
		LOOKUP_AWAITING_SUPERVISOR,
		LOOKUP_AWAITING_RESOLVER,
		LOOKUP_WRITING_ANSWER,
	} state;
	int stream, resolver; /* either may be -1 */
	bool is_ready;
	struct buffer bytes; /* The TCP query or answer, with its length prefix. */
	struct packet reply;
	struct dns_query query;
} lookups[GATEWAY_MAX_LOOKUPS];

static size_t lookup_count; /* All entries from this one on are free. */
static uint8_t answer[NS_MAXMSG];

static struct lookup *add(void)
{
	size_t place = 0;

	while (place < lookup_count && lookups[place].state != LOOKUP_FREE)
		place++;
	if (place == ARRAY_LEN(lookups)) {
		nic_count_drop(DROP_OVER_LIMIT);
		return NULL;
	}
	lookup_count = MAX(lookup_count, place + 1);
	lookups[place] = (struct lookup){ .stream = -1, .resolver = -1 };
	return &lookups[place];
}

static void release(struct lookup *lookup)
{
	fd_close(&lookup->stream);
	buffer_free(&lookup->bytes);
	lookup->state = LOOKUP_FREE;
}

static void ask(struct lookup *lookup, const uint8_t *query, size_t size)
{
	if (!dns_parse(query, size, &lookup->query)) {
		nic_count_drop(DROP_MALFORMED_DNS);
		release(lookup);
		return;
	}
	struct stack_event event = { STACK_LOOKUP, .lookup = { (uint32_t)(lookup - lookups),
							       lookup->query.type, "" } };
	text_append(event.lookup.name, sizeof(event.lookup.name), "%s", lookup->query.name);
	lookup->state = LOOKUP_AWAITING_SUPERVISOR;
	jail_write(&event, sizeof(event));
}

void lookups_ask(const struct packet *packet)
{
	struct lookup *lookup = add();

	if (!lookup)
		return;
	lookup->reply = packet_reverse(packet);
	ask(lookup, packet->payload, packet->payload_size);
}

void lookups_accept(int socket)
{
	struct lookup *lookup = socket < 0 ? NULL : add();

	if (!lookup) {
		fd_close(&socket);
		return;
	}
	lookup->stream = socket;
	lookup->state = LOOKUP_READING_QUERY;
}

static void send_answer(struct lookup *lookup, size_t size)
{
	if (lookup->stream < 0) {
		lookup->reply.payload = answer;
		lookup->reply.payload_size = size;
		nic_send(&lookup->reply);
		release(lookup);
		return;
	}
	buffer_free(&lookup->bytes);
	buffer_push(&lookup->bytes, &(uint16_t){ htons((uint16_t)size) }, NS_INT16SZ);
	buffer_push(&lookup->bytes, answer, size);
	lookup->state = LOOKUP_WRITING_ANSWER;
}

void lookups_answer(uint32_t request_id, const struct stack_answer *found)
{
	struct lookup *lookup = &lookups[request_id];

	send_answer(lookup,
		    dns_answer(&lookup->query, found->code, found->address, found->name, answer));
}

void lookups_await_resolver(uint32_t request_id, int socket)
{
	lookups[request_id].resolver = socket;
	lookups[request_id].state = LOOKUP_AWAITING_RESOLVER;
	if (socket < 0)
		lookups_answer(request_id, &(struct stack_answer){ .code = ns_r_servfail });
}

static void read_response(struct lookup *lookup)
{
	ssize_t size = recv(lookup->resolver, answer, sizeof(answer), 0);

	fd_close(&lookup->resolver);
	send_answer(lookup,
		    dns_filter(&lookup->query, answer, (size_t)MAX(size, 0),
			       lookup->stream < 0 ? lookup->query.max_datagram_bytes : NS_MAXMSG));
}

static size_t count_missing(const struct buffer *bytes)
{
	return NS_INT16SZ - bytes->size +
	       (bytes->size < NS_INT16SZ ? 0 : load16((const uint8_t *)bytes->data));
}

static void read_query(struct lookup *lookup)
{
	struct buffer *bytes = &lookup->bytes;
	size_t missing = count_missing(bytes);
	ssize_t size = recv(lookup->stream, buffer_reserve(bytes, missing), missing, 0);

	bytes->size += (size_t)MAX(size, 0);
	if (size <= 0)
		release(lookup);
	else if (!count_missing(bytes))
		ask(lookup, (const uint8_t *)bytes->data + NS_INT16SZ, bytes->size - NS_INT16SZ);
}

static void write_answer(struct lookup *lookup)
{
	ssize_t size = write_once(lookup->stream, lookup->bytes.data, lookup->bytes.size);

	if (size < 0) {
		release(lookup);
		return;
	}
	buffer_drop(&lookup->bytes, (size_t)size);
	if (!lookup->bytes.size)
		lookup->state = LOOKUP_READING_QUERY;
}

void lookups_watch(struct pollset *set)
{
	while (lookup_count && lookups[lookup_count - 1].state == LOOKUP_FREE)
		lookup_count--;
	for (struct lookup *lookup = lookups; lookup < lookups + lookup_count; lookup++) {
		bool writes = lookup->state == LOOKUP_WRITING_ANSWER;
		bool uses_stream = writes || lookup->state == LOOKUP_READING_QUERY;

		pollset_add(set, uses_stream ? lookup->stream : lookup->resolver,
			    writes ? POLLOUT : POLLIN, &lookup->is_ready);
	}
}

void lookups_pump(void)
{
	for (struct lookup *lookup = lookups; lookup < lookups + lookup_count; lookup++) {
		if (!lookup->is_ready)
			continue;
		if (lookup->state == LOOKUP_READING_QUERY)
			read_query(lookup);
		else if (lookup->state == LOOKUP_AWAITING_RESOLVER)
			read_response(lookup);
		else
			write_answer(lookup);
	}
}
