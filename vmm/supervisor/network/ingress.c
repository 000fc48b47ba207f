#include "ingress.h"

#include <unistd.h>

#include "fd.h"
#include "wire.h"

void ingress_begin(struct flows *flows, struct port_option port, struct address caller, int socket)
{
	const struct stack_arrival offer = { WIRE_GATEWAY_ADDRESS, port.guest, IPPROTO_TCP,
					     .confirms = true };
	struct flow *flow = flows_add(flows, IPPROTO_TCP, port.guest);
	struct error err;

	if (!flow) {
		close(socket);
		return;
	}
	flow->state = FLOW_OFFERED;
	flow->is_inbound = flow->has_address = true;
	flow->address = caller;
	flow->published = port;
	flow->socket = socket;
	snprintf(flow->rule, sizeof(flow->rule), "-p %u:%u", port.host, port.guest);
	if (flows_log_connect(flows, flow, &err) < 0)
		flows_fail(flows, flow, err.text);
	else
		flows_give_to_stack(flows, flow, &offer);
}

static void send_to_forwarder(struct flows *flows, struct flow *flow)
{
	const struct stack_arrival offer = { WIRE_GATEWAY_ADDRESS, WIRE_FORWARDER_PORT, IPPROTO_TCP,
					     .confirms = false };

	fd_close(&flow->to_stack);
	fd_close(&flow->reset_flag); /* The refusal has set it. */
	if (!flows_give_to_stack(flows, flow, &offer))
		return;
	/* If this fails, the stack has closed its end, and the proxy will notice that too. */
	send(flow->to_stack, &(uint16_t){ htons(flow->port) }, sizeof(flow->port), MSG_NOSIGNAL);
	flows_give_to_proxy(flows, flow, NULL);
}

/* The stack sends a byte if the guest accepts. It closes the socket at a refusal or a timeout. */
void ingress_watch(struct flows *flows, struct pollset *set)
{
	FOR_EACH_IN (flow, flows)
		if (flow->state == FLOW_OFFERED)
			pollset_add(set, flow->to_stack, POLLIN, &flow->is_ready);
}

void ingress_pump(struct flows *flows)
{
	for (size_t i = flows->count; i--;) {
		struct flow *flow = flows->items[i];

		if (flow->state != FLOW_OFFERED || !flow->is_ready)
			continue;
		if (read(flow->to_stack, &(char){ 0 }, 1) == 1)
			flows_give_to_proxy(flows, flow, NULL);
		else if (flows->is_closing)
			flows_fail(flows, flow, "the guest has gone");
		else
			send_to_forwarder(flows, flow);
	}
}
