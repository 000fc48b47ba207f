/*
 * A caller of a published port is offered to the guest's own address. If that refuses, the server
 * may listen only on loopback, so the caller goes to the agent, which connects to it there.
 */
#include <unistd.h>

#include "fd.h"
#include "network.h"
#include "wire.h"

static void accept_caller(struct network *network, struct port *port)
{
	struct port_option option = port->option;
	const struct gateway_message offer = { .result = true,
					       .address = WIRE_GATEWAY_ADDRESS,
					       .port = option.guest };
	struct address caller = { 0 };
	AUTO_CLOSE int socket = ports_accept(&network->ports, port, &caller);
	struct flow *flow = socket >= 0 && network_start_gateway(network)
				    ? flows_add(network, IPPROTO_TCP, option.guest)
				    : NULL;
	struct error err;

	if (!flow)
		return;
	flow->state = FLOW_OFFERED;
	flow->is_inbound = flow->has_address = true;
	flow->address = caller;
	flow->published = option;
	flow->socket = fd_take(&socket);
	snprintf(flow->rule, sizeof(flow->rule), "-p %u:%u", option.host, option.guest);
	if (flows_announce(network, flow, &err) < 0)
		flows_fail(network, flow, err.text);
	else
		flows_give_to_stack(network, flow, offer);
}

static void forward(struct network *network, struct flow *flow)
{
	const struct gateway_message offer = { .address = WIRE_GATEWAY_ADDRESS,
					       .port = WIRE_FORWARDER_PORT };

	fd_close(&flow->to_stack);
	if (!flows_give_to_stack(network, flow, offer))
		return;
	/* If this fails, the stack has closed its end, which the proxy will find too. */
	send(flow->to_stack, &(uint16_t){ htons(flow->port) }, sizeof(flow->port), MSG_NOSIGNAL);
	flows_give_to_proxy(network, flow);
}

/* The stack sends a byte if the guest accepts. It closes the socket at a refusal or a timeout. */
void ingress_watch(struct network *network, struct pollset *set)
{
	FOR_EACH_IN (flow, &network->flows)
		if (flow->state == FLOW_OFFERED)
			pollset_add(set, flow->to_stack, POLLIN, &flow->is_ready);
}

void ingress_pump(struct network *network)
{
	for (size_t i = network->flows.count; i--;) {
		struct flow *flow = network->flows.items[i];

		if (flow->state != FLOW_OFFERED || !flow->is_ready)
			continue;
		if (read(flow->to_stack, &(char){ 0 }, 1) == 1)
			flows_give_to_proxy(network, flow);
		else if (network->state != NETWORK_BUSY)
			flows_fail(network, flow, "the guest has gone");
		else
			forward(network, flow);
	}
	for (size_t i = 0; i < network->ports.count; i++)
		accept_caller(network, &network->ports.items[i]);
}
