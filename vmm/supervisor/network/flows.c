#include "clock.h"
#include "fd.h"
#include "network.h"

void flows_count_drop(struct network *network, enum gateway_drop kind, uint64_t count)
{
	static const char *const words[DROP_KIND_COUNT] = {
		[DROP_MALFORMED_FRAME] = "malformed frame",
		[DROP_MALFORMED_DNS] = "malformed DNS",
		[DROP_UNSUPPORTED] = "unsupported",
		[DROP_OVER_LIMIT] = "over the limit",
	};
	json_t *details = json_pack("{ss so}", "what", words[kind], "count", json_count(count));

	rate_limiter_note(&network->limiter, EVENT_DROPPED, details);
	if (kind == DROP_OVER_LIMIT)
		hints_add(&network->failures,
			  "the guest has reached the limit of %d connections or %d lookups at once",
			  GATEWAY_MAX_FLOWS, GATEWAY_MAX_LOOKUPS);
}

struct flow *flows_add(struct network *network, uint8_t protocol, uint16_t port)
{
	struct flow *flow = network->flows.count < GATEWAY_MAX_FLOWS ? malloc(sizeof(*flow)) : NULL;

	if (!flow) {
		flows_count_drop(network, DROP_OVER_LIMIT, 1);
		return NULL;
	}
	*flow = (struct flow){ .id = ++network->next_id,
			       .started_ns = clock_now_ns(),
			       .protocol = protocol,
			       .port = port,
			       .socket = -1,
			       .call = -1,
			       .to_stack = -1 };
	return network->flows.items[network->flows.count++] = flow;
}

struct destination flow_destination(const struct flow *flow)
{
	return (struct destination){ .name = flow->name[0] ? flow->name : NULL,
				     .address = flow->has_address ? &flow->address : NULL,
				     .protocol = flow->protocol,
				     .port = flow->port };
}

void flow_write_host(const struct flow *flow, char host[NAME_BYTES])
{
	if (flow->name[0])
		memcpy(host, flow->name, NAME_BYTES);
	else
		address_format(&flow->address, host);
}

json_t *flow_describe(const struct flow *flow)
{
	char address[ADDRESS_TEXT_BYTES];

	address_format(&flow->address, address);
	return json_pack("{so ss ss ss* ss* si so* so*}", "flow", json_count(flow->id), "direction",
			 flow->is_inbound ? "in" : "out", "protocol",
			 flow->protocol == IPPROTO_UDP ? "udp" : "tcp", "name",
			 flow->name[0] ? flow->name : NULL, "address",
			 flow->has_address ? address : NULL, "port", flow->port, "rule",
			 flow->rule[0] ? json_text(flow->rule) : NULL, "proxy",
			 flow->route ? json_true() : NULL);
}

int flows_announce(struct network *network, struct flow *flow, struct error *err)
{
	flow->is_logged = flow->is_logged || rate_limiter_admit(&network->limiter, true);
	return flow->is_logged ? rate_limiter_log(&network->limiter, EVENT_CONNECT,
						  flow_describe(flow), err)
			       : 0;
}

static void give_hint(struct network *network, const struct flow *flow,
		      const struct gateway_message *end, const char *remedy)
{
	const struct error advice = advice_to_allow(network, remedy);
	char host[NAME_BYTES];

	flow_write_host(flow, host);
	hints_add(&network->failures, "%s %s:%u%s: %s%s",
		  end->result == END_REFUSED ? "refused" : "could not reach", host, flow->port,
		  flow->protocol == IPPROTO_UDP ? "/udp" : "", end->text, advice.text);
}

static json_t *name_secrets(const struct flow *flow, uint64_t used)
{
	json_t *names = NULL;

	for (size_t i = 0; i < json_array_size(flow->secret_names); i++)
		if (used & flow->secrets & BIT(i))
			json_array_append(names = names ?: json_array(),
					  json_array_get(flow->secret_names, i));
	return names;
}

static void conclude(struct network *network, struct flow *flow, const struct gateway_message *end)
{
	bool is_allowed = end->result != END_REFUSED;
	json_t *details = flow_describe(flow);

	json_object_update_new(
		details,
		json_pack("{ss so* so* so so so}", "verdict", is_allowed ? "allowed" : "refused",
			  "reason", end->text[0] ? json_text(end->text) : NULL, "secrets",
			  name_secrets(flow, end->secrets), "sent_bytes", json_count(end->sent),
			  "received_bytes", json_count(end->received), "duration_ms",
			  json_count((clock_now_ns() - flow->started_ns) / NS_PER_MS)));
	if (flow->is_logged || rate_limiter_admit(&network->limiter, is_allowed))
		rate_limiter_log(&network->limiter, EVENT_FLOW, details, NULL);
	else
		rate_limiter_count(&network->limiter, EVENT_FLOW, details);
	if (!flow->is_inbound && flow->state != FLOW_CARRIED)
		gateway_send(&network->stack,
			     (struct gateway_message){ .kind = GATEWAY_CONNECTED,
						       .ticket = flow->ticket },
			     -1, -1);
	for (size_t i = 0; i < network->flows.count; i++)
		if (network->flows.items[i] == flow)
			network->flows.items[i] = network->flows.items[--network->flows.count];
	fd_close(&flow->socket);
	fd_close(&flow->call);
	fd_close(&flow->to_stack);
	json_decref(flow->secret_names);
	free(flow);
}

static void end_early(struct network *network, struct flow *flow, enum gateway_end how,
		      const char *why, const char *remedy)
{
	struct gateway_message end = { .result = how };

	text_append(end.text, sizeof(end.text), "%s", why);
	if (!flow->is_inbound && network->state == NETWORK_BUSY)
		give_hint(network, flow, &end, remedy);
	conclude(network, flow, &end);
}

void flows_refuse(struct network *network, struct flow *flow, const char *why, const char *remedy)
{
	end_early(network, flow, END_REFUSED, why, remedy);
}

void flows_fail(struct network *network, struct flow *flow, const char *why)
{
	end_early(network, flow, END_FAILED, why, NULL);
}

struct flow *flows_find_carried(struct network *network, uint32_t ticket)
{
	FOR_EACH_IN (flow, &network->flows)
		if (flow->state == FLOW_CARRIED && (uint32_t)flow->id == ticket)
			return flow;
	return NULL;
}

void flows_hear_end(struct network *network, const struct gateway_message *ended)
{
	struct flow *flow = flows_find_carried(network, ended->ticket);
	struct gateway_message end = *ended;

	if (!flow)
		return;
	if (end.result != END_CLOSED && !flow->is_inbound)
		give_hint(network, flow, &end, NULL);
	if (flow->why_cut && !end.text[0])
		snprintf(end.text, sizeof(end.text), "%s", flow->why_cut);
	/* The byte by which the guest accepted was the stack's own. */
	end.sent -= flow->is_inbound && flow->is_peer && end.sent;
	conclude(network, flow, &end);
}

void flows_cut(struct network *network, struct flow *flow, const char *why)
{
	if (flow->state != FLOW_CARRIED) {
		flows_fail(network, flow, why);
	} else if (!flow->why_cut) {
		flow->why_cut = why;
		gateway_send(&network->proxy,
			     (struct gateway_message){ .kind = GATEWAY_CUT,
						       .ticket = (uint32_t)flow->id },
			     -1, -1);
	}
}

bool flows_give_to_stack(struct network *network, struct flow *flow, struct gateway_message message)
{
	int type = flow->protocol == IPPROTO_UDP ? SOCK_SEQPACKET : SOCK_STREAM, ends[2];

	if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
		flows_fail(network, flow, strerrordesc_np(errno));
		return false;
	}
	message.kind = flow->is_inbound ? GATEWAY_ARRIVED : GATEWAY_CONNECTED;
	message.ticket = flow->ticket;
	message.protocol = flow->protocol;
	gateway_send(&network->stack, message, ends[0], -1);
	flow->to_stack = ends[1];
	return true;
}

void flows_give_to_proxy(struct network *network, struct flow *flow)
{
	struct gateway_message to_proxy = { .kind = GATEWAY_CARRY,
					    .ticket = (uint32_t)flow->id,
					    .result = flow->is_peer,
					    .port = flow->port,
					    .protocol = flow->protocol,
					    .check = (uint8_t)flow->check,
					    .route = (uint8_t)flow->route,
					    .secrets = flow->secrets };

	flow_write_host(flow, to_proxy.text);
	if (network->config->secret_count && !flow->is_inbound && flow->protocol == IPPROTO_TCP)
		to_proxy.watched = UINT64_MAX;
	for (size_t i = 0; flow->secrets && i < network->config->secret_count; i++)
		json_array_append_new(flow->secret_names = flow->secret_names ?: json_array(),
				      json_string(network->config->secrets[i].variable));
	flow->state = FLOW_CARRIED;
	fd_close(&flow->call);
	gateway_send(&network->proxy, to_proxy, fd_take(&flow->to_stack), fd_take(&flow->socket));
}

void flows_carry(struct network *network, struct flow *flow, uint32_t caller)
{
	const struct gateway_message message = { .result = flow->is_peer,
						 .address = caller,
						 .port = flow->port };

	if (flows_give_to_stack(network, flow, message))
		flows_give_to_proxy(network, flow);
}
