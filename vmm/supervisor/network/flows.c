#include "flows.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "clock.h"
#include "fd.h"
#include "json_text.h"

void flows_log_drop(struct flows *flows, enum gateway_drop reason, uint64_t count)
{
	static const char *const words[DROP_KIND_COUNT] = {
		[DROP_MALFORMED_FRAME] = "malformed frame",
		[DROP_MALFORMED_DNS] = "malformed DNS",
		[DROP_UNSUPPORTED] = "unsupported",
		[DROP_OVER_LIMIT] = "over the limit",
	};
	json_t *details = json_pack("{ss so}", "what", words[reason], "count", json_count(count));

	rate_limiter_note(flows->limiter, EVENT_DROPPED, details);
	if (reason == DROP_OVER_LIMIT)
		hints_add(&flows->advice->failures,
			  "the guest has reached the limit of %d connections or %d lookups at once",
			  GATEWAY_MAX_FLOWS, GATEWAY_MAX_LOOKUPS);
}

struct flow *flows_add(struct flows *flows, uint8_t protocol, uint16_t port)
{
	struct flow *flow = flows->count < GATEWAY_MAX_FLOWS ? malloc(sizeof(*flow)) : NULL;

	if (!flow) {
		flows_log_drop(flows, DROP_OVER_LIMIT, 1);
		return NULL;
	}
	*flow = (struct flow){ .id = ++flows->last_id,
			       .started_ns = clock_now_ns(),
			       .protocol = protocol,
			       .port = port,
			       .socket = -1,
			       .call = -1,
			       .to_stack = -1,
			       .reset_flag = -1 };
	return flows->items[flows->count++] = flow;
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

int flows_log_connect(struct flows *flows, struct flow *flow, struct error *err)
{
	flow->is_logged = flow->is_logged || rate_limiter_admit(flows->limiter, true);
	return flow->is_logged
		       ? rate_limiter_log(flows->limiter, EVENT_CONNECT, flow_describe(flow), err)
		       : 0;
}

static void give_hint(struct flows *flows, const struct flow *flow, const struct proxy_ended *end,
		      const char *remedy)
{
	const struct error advice = advice_to_allow(flows->advice, remedy);
	char host[NAME_BYTES];

	flow_write_host(flow, host);
	hints_add(&flows->advice->failures, "%s %s:%u%s: %s%s",
		  end->how == END_REFUSED ? "refused" : "could not reach", host, flow->port,
		  flow->protocol == IPPROTO_UDP ? "/udp" : "", end->reason, advice.text);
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

static void conclude(struct flows *flows, struct flow *flow, const struct proxy_ended *end)
{
	bool is_allowed = end->how != END_REFUSED;
	json_t *details = flow_describe(flow);

	json_object_update_new(
		details,
		json_pack("{ss so* so* so so so}", "verdict", is_allowed ? "allowed" : "refused",
			  "reason", end->reason[0] ? json_text(end->reason) : NULL, "secrets",
			  name_secrets(flow, end->used_secrets), "sent_bytes",
			  json_count(end->sent_bytes), "received_bytes",
			  json_count(end->received_bytes), "duration_ms",
			  json_count((clock_now_ns() - flow->started_ns) / NS_PER_MS)));
	if (flow->is_logged || rate_limiter_admit(flows->limiter, is_allowed))
		rate_limiter_log(flows->limiter, EVENT_FLOW, details, NULL);
	else
		rate_limiter_count(flows->limiter, EVENT_FLOW, details);
	if (!flow->is_inbound && flow->state != FLOW_CARRIED)
		gateway_send_to_stack(
			flows->gateway,
			(struct stack_command){ STACK_GRANT, .request_id = flow->request_id },
			NULL);
	for (size_t i = 0; i < flows->count; i++)
		if (flows->items[i] == flow)
			flows->items[i] = flows->items[--flows->count];
	fd_close(&flow->socket);
	fd_close(&flow->call);
	fd_close(&flow->to_stack);
	fd_close(&flow->reset_flag);
	json_decref(flow->secret_names);
	free(flow);
}

static void end_early(struct flows *flows, struct flow *flow, enum gateway_end how, const char *why,
		      const char *remedy)
{
	struct proxy_ended end = { .how = how };

	text_append(end.reason, sizeof(end.reason), "%s", why);
	if (!flow->is_inbound && !flows->is_closing)
		give_hint(flows, flow, &end, remedy);
	conclude(flows, flow, &end);
}

void flows_refuse(struct flows *flows, struct flow *flow, const char *why, const char *remedy)
{
	end_early(flows, flow, END_REFUSED, why, remedy);
}

void flows_fail(struct flows *flows, struct flow *flow, const char *why)
{
	end_early(flows, flow, END_FAILED, why, NULL);
}

struct flow *flows_find_carried(struct flows *flows, uint32_t id)
{
	FOR_EACH_IN (flow, flows)
		if (flow->state == FLOW_CARRIED && (uint32_t)flow->id == id)
			return flow;
	return NULL;
}

void flows_end(struct flows *flows, struct flow *flow, struct proxy_ended ended)
{
	if (ended.how != END_CLOSED && !flow->is_inbound)
		give_hint(flows, flow, &ended, NULL);
	if (flow->why_cut && !ended.reason[0])
		snprintf(ended.reason, sizeof(ended.reason), "%s", flow->why_cut);
	/* The first byte was the stack's confirmation, and not the guest's. */
	ended.sent_bytes -= flow->is_inbound && flow->is_peer && ended.sent_bytes;
	conclude(flows, flow, &ended);
}

void flows_cut(struct flows *flows, struct flow *flow, const char *why)
{
	if (flow->state != FLOW_CARRIED) {
		flows_fail(flows, flow, why);
	} else if (!flow->why_cut) {
		flow->why_cut = why;
		gateway_send_to_proxy(
			flows->gateway,
			(struct proxy_command){ PROXY_CUT, .cut_flow = (uint32_t)flow->id }, NULL);
	}
}

int flow_make_sockets(struct flow *flow, int ends[2])
{
	int type = flow->protocol == IPPROTO_UDP ? SOCK_SEQPACKET : SOCK_STREAM;

	if (flow->reset_flag < 0)
		flow->reset_flag = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return flow->reset_flag < 0
		       ? -1
		       : socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
}

bool flows_give_to_stack(struct flows *flows, struct flow *flow,
			 const struct stack_arrival *arrival)
{
	struct stack_command command = { STACK_GRANT, .request_id = flow->request_id };
	int ends[2];

	if (flow_make_sockets(flow, ends) < 0) {
		flows_fail(flows, flow, strerrordesc_np(errno));
		return false;
	}
	if (arrival)
		command = (struct stack_command){ STACK_ARRIVAL, .arrival = *arrival };
	gateway_send_to_stack(flows->gateway, command,
			      (int[]){ ends[0], fcntl(flow->reset_flag, F_DUPFD_CLOEXEC, 0) });
	flow->to_stack = ends[1];
	return true;
}

void flows_give_to_proxy(struct flows *flows, struct flow *flow,
			 const struct network_config *config)
{
	struct flow_spec spec = { .id = (uint32_t)flow->id,
				  .port = flow->port,
				  .protocol = flow->protocol,
				  .check = (uint8_t)flow->check,
				  .route = (uint8_t)flow->route,
				  .is_peer = flow->is_peer,
				  .secrets = flow->secrets };
	size_t secret_count = config ? config->secret_count : 0;

	flow_write_host(flow, spec.host);
	if (secret_count && flow->protocol == IPPROTO_TCP)
		spec.watched = UINT64_MAX;
	for (size_t i = 0; flow->secrets && i < secret_count; i++)
		json_array_append_new(flow->secret_names = flow->secret_names ?: json_array(),
				      json_string(config->secrets[i].variable));
	flow->state = FLOW_CARRIED;
	fd_close(&flow->call);
	gateway_send_to_proxy(flows->gateway, (struct proxy_command){ PROXY_CARRY, .carry = spec },
			      (int[]){ fd_take(&flow->to_stack), fd_take(&flow->socket),
				       fd_take(&flow->reset_flag) });
}
