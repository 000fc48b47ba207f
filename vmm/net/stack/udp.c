#include "udp.h"

#include <string.h>
#include <sys/socket.h>

#include "clock.h"
#include "nic.h"
#include "write_once.h"

#define IDLE_MS 60000
#define MAX_WAITING_BYTES (64 * KIB)

/* If the socket has no room, the datagram is lost, as it would be on a real network. */
static void pass_on(struct flow *flow, const void *datagram, size_t size)
{
	flow->udp.deadline_ns = clock_after_ms(IDLE_MS);
	write_once(flow->socket, datagram, size);
}

void udp_receive(const struct packet *packet)
{
	size_t size = packet->payload_size;
	struct flow *flow = size ? flows_find(packet) ?: flows_ask(packet) : NULL;

	if (flow && flow->socket >= 0) {
		pass_on(flow, packet->payload, size);
	} else if (flow && flow->udp.waiting.size < MAX_WAITING_BYTES) {
		buffer_push(&flow->udp.waiting, &size, sizeof(size));
		buffer_push(&flow->udp.waiting, packet->payload, size);
	}
}

void udp_grant(struct flow *flow)
{
	struct buffer *waiting = &flow->udp.waiting;

	flow->udp.deadline_ns = clock_after_ms(IDLE_MS);
	if (flow->confirms)
		pass_on(flow, "", 1);
	for (size_t size; waiting->size; buffer_drop(waiting, sizeof(size) + size)) {
		memcpy(&size, waiting->data, sizeof(size));
		pass_on(flow, waiting->data + sizeof(size), size);
	}
}

static bool is_open(const struct flow *flow)
{
	return flow->key.protocol == IPPROTO_UDP && flow->socket >= 0;
}

void udp_watch(struct pollset *set)
{
	FOR_EACH_IN (flow, &flows) {
		if (!is_open(flow))
			continue;
		pollset_add(set, flow->socket, POLLIN, &flow->udp.ready);
		pollset_add_deadline(set, flow->udp.deadline_ns);
	}
}

/* Returns false once the flow is over. */
static bool deliver(struct flow *flow)
{
	static uint8_t datagram[PACKET_MAX_DATAGRAM_BYTES];
	struct packet packet = packet_reverse(&flow->key);

	if (!flow->udp.ready)
		return clock_now_ns() < flow->udp.deadline_ns;
	ssize_t size = recv(flow->socket, datagram, sizeof(datagram), 0);
	if (size <= 0) {
		nic_refuse(&flow->key);
		return false;
	}
	packet.payload = datagram;
	packet.payload_size = (size_t)size;
	nic_send(&packet);
	flow->udp.deadline_ns = clock_after_ms(IDLE_MS);
	return true;
}

void udp_pump(void)
{
	for (size_t i = flows.count; i--;) {
		struct flow *flow = flows.items[i];

		if (is_open(flow) && !deliver(flow))
			flows_remove(flow);
	}
}
