#include "egress.h"

#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "lookups.h"
#include "peers.h"
#include "wire.h"

#define ATTEMPT_MS 3000 /* The timeout for an address, unless it is the last one to try. */
#define LAST_ATTEMPT_MS 60000
#define OWN_ADDRESSES_FRESH_MS 1000

/* Whether it is one of this host's addresses. If those cannot be listed, the safe answer is yes. */
static bool is_own(const struct address *address)
{
	static struct ifaddrs *list;
	static uint64_t fresh_until_ns;
	struct address own;

	if (clock_now_ns() >= fresh_until_ns) {
		freeifaddrs(list);
		list = NULL;
		if (getifaddrs(&list) < 0)
			return true;
		fresh_until_ns = clock_after_ms(OWN_ADDRESSES_FRESH_MS);
	}
	for (const struct ifaddrs *item = list; item; item = item->ifa_next)
		if (address_from_socket(item->ifa_addr, &own) && address_equals(&own, address))
			return true;
	return false;
}

static struct verdict judge(const struct egress *egress, const struct flow *flow)
{
	const struct policy *policy = &egress->config->policy;
	struct destination to = flow_destination(flow);
	struct verdict verdict = policy_judge(policy, &to);

	to.is_own = verdict.kind == VERDICT_ALLOWED &&
		    (verdict.rule->kind == RULE_PUBLIC || policy->ceiling.items) && to.address &&
		    is_own(to.address);
	return to.is_own ? policy_judge(policy, &to) : verdict;
}

static enum gateway_check choose_check(const struct network_config *config,
				       const struct destination *to, struct verdict verdict)
{
	if (to->protocol != IPPROTO_TCP)
		return CHECK_NOTHING;
	if (rule_is_for_names(verdict.rule) || network_config_find_secrets(config, to))
		return CHECK_SAME_NAME;
	return policy_deny_name(&config->policy, NULL, to->protocol, to->port) ? CHECK_NOT_DENIED
									       : CHECK_NOTHING;
}

static bool are_same(const struct rules *one, const struct rules *other)
{
	for (size_t i = 0; i < MIN(one->count, other->count); i++)
		if (strcmp(one->items[i].text, other->items[i].text) != 0)
			return false;
	return one->count == other->count;
}

/*
 * The name that a flow has claimed in TLS or HTTP is not known here. So a flow is cut if the new
 * rules would need to check that name.
 */
bool egress_may_stay(const struct egress *egress, const struct flow *flow,
		     const struct network_config *old)
{
	const struct network_config *config = egress->config;
	struct destination to = flow_destination(flow);

	if (flow->is_peer)
		return strcmp(flow->peer_network, egress->options->network ?: "") == 0 &&
		       (flow->is_inbound ||
			!policy_deny_name(&config->policy, flow->name, flow->protocol, flow->port));
	if (flow->state == FLOW_RESOLVING)
		return true;
	struct verdict verdict = judge(egress, flow);
	enum gateway_check check = choose_check(config, &to, verdict);
	return verdict.kind == VERDICT_ALLOWED &&
	       (check != CHECK_SAME_NAME || flow->check == check) &&
	       (check != CHECK_NOT_DENIED || to.name ||
		are_same(&old->policy.deny, &config->policy.deny)) &&
	       (!(flow->secrets || network_config_find_secrets(config, &to)) ||
		network_config_have_same_secrets(old, config));
}

static void refuse(struct egress *egress, struct flow *flow, struct verdict verdict)
{
	char address[ADDRESS_TEXT_BYTES], remedy[RULE_TEXT_BYTES];
	bool is_internal = verdict.kind == VERDICT_INTERNAL;
	bool by_address = is_internal || !flow->name[0];
	bool brackets = by_address && !address_is_ipv4(&flow->address);
	struct error why;

	address_format(&flow->address, address);
	snprintf(remedy, sizeof(remedy), "%s%s%s:%u%s", brackets ? "[" : "",
		 by_address ? address : flow->name, brackets ? "]" : "", flow->port,
		 flow->protocol == IPPROTO_UDP ? "/udp" : "");
	snprintf(flow->rule, sizeof(flow->rule), "%s",
		 verdict.kind == VERDICT_DENIED ? verdict.rule->text : "");
	if (verdict.kind == VERDICT_DENIED)
		error_set(&why, 0, "it is denied by %s", flow->rule);
	else if (is_internal)
		error_set(&why, 0, "the address %s is %s", address, verdict.class);
	else
		error_set(&why, 0, "no rule allows it");
	flows_refuse(egress->flows, flow, why.text, verdict.kind == VERDICT_DENIED ? NULL : remedy);
}

static void allow(struct egress *egress, struct flow *flow, struct verdict verdict)
{
	const struct network_config *config = egress->config;
	struct destination to = flow_destination(flow);

	memcpy(flow->rule, verdict.rule->text, sizeof(flow->rule));
	flow->secrets = network_config_find_secrets(config, &to);
	flow->check = choose_check(config, &to, verdict);
}

/* Returns 0 once it is connected, or else an error number. */
static int start_connecting(struct flow *flow, const struct address *address, uint16_t port)
{
	struct socket_address to = address_to_socket(address, port);
	bool is_tcp = flow->protocol == IPPROTO_TCP;
	const int on = true;

	flow->socket =
		socket(to.any.sa_family,
		       (is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (flow->socket < 0)
		return errno;
	if (is_tcp) {
		setsockopt(flow->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		setsockopt(flow->socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	}
	/* A local server has accepted when the first call returns, so the second saves a wait. */
	if (connect(flow->socket, &to.any, to.size) == 0 ||
	    (errno == EINPROGRESS && connect(flow->socket, &to.any, to.size) == 0))
		return 0;
	return errno == EALREADY ? EINPROGRESS : errno;
}

/* CAUSE is why the last attempt failed. */
static void dial_next(struct egress *egress, struct flow *flow, int cause)
{
	const struct upstream *upstream = &egress->config->upstreams.by_route[flow->route];
	struct error err;

	flow->state = FLOW_DIALING;
	while (cause && cause != EINPROGRESS && flow->tried < flow->candidates.count) {
		const struct address *address = &flow->candidates.addresses[flow->tried++];

		fd_close(&flow->socket);
		if (!flow->route)
			flow->address = *address;
		struct verdict verdict = judge(egress, flow);
		if (verdict.kind != VERDICT_ALLOWED)
			continue;
		allow(egress, flow, verdict);
		if (flows_log_connect(egress->flows, flow, &err) < 0) {
			flows_fail(egress->flows, flow, err.text);
			return;
		}
		cause = start_connecting(flow, address, flow->route ? upstream->port : flow->port);
	}
	flow->deadline_ns =
		clock_after_ms(flow->tried < flow->candidates.count ? ATTEMPT_MS : LAST_ATTEMPT_MS);
	if (!cause && flow->tried > 1)
		names_prefer(egress->names, flow->route ? upstream->host : flow->name,
			     &flow->candidates.addresses[flow->tried - 1]);
	if (!cause) {
		if (flows_give_to_stack(egress->flows, flow, NULL))
			flows_give_to_proxy(egress->flows, flow, egress->config);
	} else if (cause != EINPROGRESS) {
		error_set(&err, 0, "%s%s", flow->route ? "the upstream proxy: " : "",
			  strerrordesc_np(cause));
		flows_fail(egress->flows, flow, err.text);
	}
}

/* Keeps the allowed addresses. An upstream proxy picks its own, so for it all must be allowed. */
static struct verdict filter_addresses(const struct egress *egress, struct flow *flow,
				       const struct resolution *found)
{
	struct verdict verdict = { 0 };

	flow->has_address = found->count;
	flow->candidates.count = 0;
	for (size_t i = found->count; i-- && !(flow->route && verdict.kind);) {
		flow->address = found->addresses[i];
		verdict = judge(egress, flow);
		if (verdict.kind != VERDICT_ALLOWED)
			continue;
		memmove(flow->candidates.addresses + 1, flow->candidates.addresses,
			flow->candidates.count++ * sizeof(flow->address));
		flow->candidates.addresses[0] = flow->address;
	}
	if (!found->count)
		return judge(egress, flow);
	return flow->candidates.count && !flow->route ? (struct verdict){ 0 } : verdict;
}

/* It runs again from the start whenever a name that it waits for may have been resolved. */
static void decide(struct egress *egress, struct flow *flow)
{
	const struct upstreams *upstreams = &egress->config->upstreams;
	const struct resolution given = { .count = 1, .addresses = { flow->address } },
				*found = &given;

	flow->has_address = !flow->name[0];
	struct destination to = flow_destination(flow);
	struct verdict verdict = to.name ? policy_judge_unresolved(&egress->config->policy, &to)
					 : (struct verdict){ 0 };
	flow->route = verdict.kind ? ROUTE_DIRECT : upstream_route(upstreams, &to);
	if (!verdict.kind && to.name &&
	    !(found = names_resolve(egress->names, to.name, flow->route)))
		return;
	if (verdict.kind || (verdict = filter_addresses(egress, flow, found)).kind) {
		refuse(egress, flow, verdict);
		return;
	}
	if (flow->route) {
		found = names_resolve(egress->names, upstreams->by_route[flow->route].host, false);
		if (!found)
			return;
		flow->candidates = *found;
	}
	if (flow->candidates.count)
		dial_next(egress, flow, EHOSTUNREACH);
	else
		flows_fail(egress->flows, flow,
			   flow->route ? "the upstream proxy has no address" : "it has no address");
}

static void call_peer(struct egress *egress, struct flow *flow, const char *peer)
{
	const struct rule *denial =
		policy_deny_name(&egress->config->policy, flow->name, flow->protocol, flow->port);
	struct error err;

	flow->state = FLOW_DIALING;
	flow->deadline_ns = clock_after_ms(LAST_ATTEMPT_MS);
	if (denial)
		refuse(egress, flow, (struct verdict){ VERDICT_DENIED, denial, NULL });
	else if (peers_call(egress->flows, flow, egress->options, peer, &err) < 0)
		flows_fail(egress->flows, flow, err.text);
}

void egress_begin(struct egress *egress, const struct stack_connect *request)
{
	bool is_made_up = lookups_is_made_up(egress->config, request->address);
	struct name *name = is_made_up ? names_at(egress->names, request->address) : NULL;
	struct flow *flow = flows_add(egress->flows, request->protocol, request->port);

	if (!flow) {
		gateway_send_to_stack(
			egress->flows->gateway,
			(struct stack_command){ STACK_GRANT, .request_id = request->request_id },
			NULL);
		return;
	}
	flow->request_id = request->request_id;
	flow->has_address = !name;
	flow->address = address_from_ipv4(
		request->address == WIRE_GATEWAY_ADDRESS ? INADDR_LOOPBACK : request->address);
	if (name) {
		memcpy(flow->name, name->text, sizeof(flow->name));
		name->is_in_use = true;
	}
	if (name && name->peer[0] && egress->options->network)
		call_peer(egress, flow, name->peer);
	else if (name || !is_made_up)
		decide(egress, flow);
	else
		flows_refuse(egress->flows, flow, "that address is from no recent lookup", NULL);
}

void egress_watch(struct egress *egress, struct pollset *set)
{
	FOR_EACH_IN (flow, egress->flows) {
		if (flow->state != FLOW_DIALING)
			continue;
		pollset_add(set, flow->socket, flow->is_peer ? POLLIN : POLLOUT, &flow->is_ready);
		pollset_add_deadline(set, flow->deadline_ns);
	}
}

static int find_outcome(const struct flow *flow)
{
	int cause = ETIMEDOUT;

	if (flow->is_ready && flow->is_peer)
		return read(flow->socket, &(char){ 0 }, 1) == 1 ? 0 : ECONNREFUSED;
	if (flow->is_ready)
		getsockopt(flow->socket, SOL_SOCKET, SO_ERROR, &cause,
			   &(socklen_t){ sizeof(cause) });
	return cause;
}

void egress_pump(struct egress *egress, bool has_new_names)
{
	uint64_t now_ns = egress->flows->count ? clock_now_ns() : 0;

	for (size_t i = egress->flows->count; i--;) {
		struct flow *flow = egress->flows->items[i];

		if (flow->state == FLOW_RESOLVING && has_new_names)
			decide(egress, flow);
		else if (flow->state == FLOW_DIALING &&
			 (flow->is_ready || now_ns >= flow->deadline_ns))
			dial_next(egress, flow, find_outcome(flow));
	}
}
