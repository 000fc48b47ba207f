#include "flows.h"

#include "clock.h"
#include "fd.h"
#include "jail_child.h"
#include "nic.h"
#include "wire.h"
#include "write_once.h"

#define FIRST_PORT 1024

struct flows flows;

static struct flow *recent;

static bool has_key(const struct flow *flow, const struct packet *key)
{
	return flow->key.source_port == key->source_port &&
	       flow->key.destination_port == key->destination_port &&
	       flow->key.destination == key->destination && flow->key.protocol == key->protocol;
}

struct flow *flows_find(const struct packet *key)
{
	if (recent && has_key(recent, key))
		return recent;
	FOR_EACH_IN (flow, &flows)
		if (has_key(flow, key))
			return recent = flow;
	return NULL;
}

struct flow *flows_find_request(uint32_t request_id)
{
	FOR_EACH_IN (flow, &flows)
		if (flow->socket < 0 && flow->request_id == request_id)
			return flow;
	return NULL;
}

bool flows_are_asking(void)
{
	FOR_EACH_IN (flow, &flows)
		if (flow->socket < 0 && flow->key.protocol == IPPROTO_UDP)
			return true;
	return false;
}

static struct flow *add(const struct packet *key)
{
	static uint32_t last_request_id;

	if (flows.count == GATEWAY_MAX_FLOWS) {
		nic_count_drop(DROP_OVER_LIMIT);
		return NULL;
	}
	struct flow *flow = flows.items[flows.count++] = allocate(sizeof(*flow));
	struct packet reverse = packet_reverse(key);
	flow->key = packet_reverse(&reverse);
	flow->request_id = ++last_request_id;
	flow->socket = flow->reset_flag = -1;
	return flow;
}

struct flow *flows_ask(const struct packet *first)
{
	struct flow *flow = add(first);

	if (!flow) {
		nic_refuse(first);
		return NULL;
	}
	const struct stack_event event = {
		STACK_CONNECT, .connect = { flow->request_id, first->destination,
					    first->destination_port, first->protocol }
	};
	jail_write(&event, sizeof(event));
	return flow;
}

struct flow *flows_admit(const struct stack_arrival *arrival)
{
	static uint16_t port;
	struct packet key = { .protocol = arrival->protocol,
			      .source = WIRE_GUEST_ADDRESS,
			      .source_port = arrival->guest_port,
			      .destination = arrival->caller };

	/* A guest that has been restored still remembers the ports that its last stack used. */
	if (!port)
		port = (uint16_t)(FIRST_PORT + clock_now_ns() / 1000 % (UINT16_MAX - FIRST_PORT));
	do
		key.destination_port = port = port == UINT16_MAX ? FIRST_PORT : port + 1;
	while (flows_find(&key));
	return add(&key);
}

void flows_remove(struct flow *flow)
{
	for (size_t i = 0; i < flows.count; i++)
		if (flows.items[i] == flow)
			flows.items[i] = flows.items[--flows.count];
	recent = NULL;
	if (!flow->stream.is_shut)
		write_once(flow->reset_flag, &(uint64_t){ 1 }, sizeof(uint64_t));
	fd_close(&flow->reset_flag);
	fd_close(&flow->socket);
	tcp_free(&flow->stream.tcp);
	buffer_free(&flow->udp.waiting);
	free(flow);
}
