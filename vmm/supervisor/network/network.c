#include "network.h"

#include <arpa/nameser.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "gateway_events.h"
#include "ingress.h"
#include "json_text.h"
#include "program.h"
#include "quota.h"
#include "wire.h"
#include "withheld.h"

#define FRAME_BUFFER_BYTES (1024 * 1024)
#define HAS_CLOSED "the network has closed"
#define GUEST_HAS_GONE "the guest has gone"
#define DRAIN_MS 2000 /* for each step of closing */

void network_init(struct network *network, const struct record *record, struct events *events,
		  const char *cgroup)
{
	network->record = record;
	network->cgroup = cgroup;
	network->limiter.events = events;
	network->advice.record = record;
	network->frames = -1;
	/* The large members are set field by field, so that their pages stay untouched. */
	network->flows.gateway = network->lookups.gateway = &network->gateway;
	network->flows.limiter = network->lookups.limiter = &network->limiter;
	network->flows.advice = network->lookups.advice = &network->advice;
	network->egress.options = network->lookups.options = &record->config;
	network->egress.names = network->lookups.names = &network->names;
	network->egress.flows = &network->flows;
	names_init(&network->names);
	authority_init(&network->authority);
}

static struct network_config *make_config(const struct network *network,
					  const struct vmm_config *given, const char *authority,
					  struct error *err)
{
	const struct record *record = network->record;
	const struct vmm_command stored = {
		.arguments = (const char *[]){ record->config.cloud_init, NULL },
		.environment = record->config.labels
	};
	struct network_config *config = network_config_create(
		(struct network_config_source){
			.options = &record->config,
			.environment = given->host_environment,
			.new_secrets = given->secrets,
			.authority = authority,
			.old = network->state == NETWORK_OFF ? NULL : network->config },
		err);

	if (!config || (network_config_check_command(config, &record->command, err) == 0 &&
			network_config_check_command(config, &stored, err) == 0))
		return config;
	network_config_free(config);
	return NULL;
}

int network_prepare_config(struct network *network, const struct vmm_config *given,
			   const char *authority, struct network_config **config, struct error *err)
{
	AUTO_FREE char *made = NULL;

	*config = make_config(network, given, authority, err);
	if (*config && (*config)->secret_count && !(*config)->authority) {
		int result =
			authority_take(&network->authority,
				       network->record->config.jail != VMM_JAIL_BEST, &made, err);

		network_config_free(*config);
		*config = result > 0 ? make_config(network, given, made, err) : NULL;
		if (result == 0)
			return 0;
	}
	return *config ? 1 : -1;
}

static void end_gateway(struct network *network, const char *why)
{
	jail_end(&network->gateway.stack);
	jail_end(&network->gateway.proxy);
	fd_close(&network->frames);
	ports_set(&network->ports, NULL, NULL);
	names_close(&network->names);
	network->lookups.count = 0;
	while (network->flows.count) {
		struct flow *flow = network->flows.items[0];

		flows_fail(&network->flows, flow, flow->why_cut ?: why);
	}
}

static void cut_all(struct network *network, bool even_carried, const char *why)
{
	for (size_t i = network->flows.count; i--;)
		if (even_carried || network->flows.items[i]->state != FLOW_CARRIED)
			flows_cut(&network->flows, network->flows.items[i], why);
}

/* The proxy stays to report its flows. Otherwise a stack could hide its traffic by dying. */
static void fail_gateway(struct network *network, const struct error *why)
{
	if (network->state == NETWORK_BROKEN)
		return;
	network->state = NETWORK_BROKEN;
	network->advice.breakdown = *why;
	network->flows.is_closing = true;
	rate_limiter_log(&network->limiter, EVENT_NETWORK_CLOSED,
			 json_pack("{so}", "reason", json_text(why->text)), NULL);
	jail_end(&network->gateway.stack);
	ports_set(&network->ports, NULL, NULL);
	cut_all(network, true, HAS_CLOSED);
}

static int configure_proxy(struct network *network, struct error *err)
{
	size_t size;
	int file = network_config_write_for_proxy(network->config, &network->record->config, &size,
						  err);

	if (file >= 0)
		gateway_send_to_proxy(
			&network->gateway,
			(struct proxy_command){ PROXY_SETTINGS, .settings_bytes = size },
			(int[]){ file, -1, -1 });
	return MIN(file, 0);
}

void network_apply_config(struct network *network, struct network_config *config)
{
	struct network_config *old = network->config;
	struct error err;

	network->egress.config = network->lookups.config = network->config = config;
	for (size_t i = network->flows.count; i--;) {
		struct flow *flow = network->flows.items[i];

		if (flow->published.host ? !ports_have(&network->ports, &flow->published)
					 : !egress_may_stay(&network->egress, flow, old))
			flows_cut(&network->flows, flow, "an update has ended it");
	}
	network_config_free(old);
	if (network->state == NETWORK_BUSY && configure_proxy(network, &err) < 0)
		fail_gateway(network, &err);
}

int network_open(struct network *network, struct error *err)
{
	static const char *const programs[] = { GATEWAY_STACK, GATEWAY_PROXY, RESOLVER };
	int ends[2];

	FOR_EACH (program, programs)
		if (program_keep(*program, err) < 0)
			return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int monitors = ends[0], stacks = ends[1];
	FOR_EACH (end, ends)
		setsockopt(*end, SOL_SOCKET, SO_SNDBUF, &(int){ FRAME_BUFFER_BYTES }, sizeof(int));
	if (fd_set_nonblocking(monitors) < 0)
		return fail_errno(err, "cannot make a socket");
	if (ports_set(&network->ports, network->record->config.publish, err) < 0)
		return -1;
	network->frames = fd_take(&stacks);
	network->state = NETWORK_IDLE;
	network->has_last_frame = network->flows.is_closing = false;
	network->advice.breakdown.text[0] = '\0';
	return fd_take(&monitors);
}

int network_enter_cgroup(struct network *network, struct error *err)
{
	if (!network->cgroup[0] || network->state != NETWORK_BUSY)
		return 0;
	return quota_enter(network->cgroup, network->gateway.stack.pid, err) < 0
		       ? -1
		       : quota_enter(network->cgroup, network->gateway.proxy.pid, err);
}

/* Returns whether the gateway runs. */
static bool start_gateway(struct network *network)
{
	bool strict = network->record->config.jail != VMM_JAIL_BEST;
	struct error err;

	if (network->state != NETWORK_IDLE)
		return network->state == NETWORK_BUSY;
	network->state = NETWORK_BUSY;
	if (gateway_start_stack(&network->gateway.stack, strict, network->frames, &err) < 0 ||
	    gateway_start_proxy(&network->gateway.proxy, strict, -1, &err) < 0 ||
	    network_enter_cgroup(network, &err) < 0 || configure_proxy(network, &err) < 0)
		fail_gateway(network, &err);
	fd_close(&network->frames);
	return network->state == NETWORK_BUSY;
}

void network_watch(struct network *network, bool accepts, struct pollset *set)
{
	rate_limiter_watch(&network->limiter, set);
	authority_watch(&network->authority, set);
	if (network_is_draining(network) && network->drain != DRAIN_OVER)
		pollset_add_deadline(set, network->drain_deadline_ns);
	if (network->state == NETWORK_ASLEEP && accepts)
		ports_watch(&network->ports, set);
	if (network->state == NETWORK_OFF || network->state == NETWORK_ASLEEP)
		return;
	pollset_add(set, network->frames, POLLIN, &network->has_frame);
	jail_poll(&network->gateway.stack, set);
	jail_poll(&network->gateway.proxy, set);
	names_watch(&network->names, set);
	egress_watch(&network->egress, set);
	ingress_watch(&network->flows, set);
	/* Otherwise callers wait in the kernel's queue. */
	if (accepts && network->flows.count < GATEWAY_MAX_FLOWS && !network->gateway.stack.queued)
		ports_watch(&network->ports, set);
}

/* Logs what the jail itself reports. The log's name for the proxy is "relay". */
static void log_jail_event(struct network *network, const struct jail *jail, enum jail_event event,
			   struct error *err)
{
	const char *process = jail == &network->gateway.stack ? "stack" : "relay";

	if (event == JAIL_VIOLATION)
		events_record_violation(network->limiter.events, process, err->text);
	if (event == JAIL_REFUSED)
		events_record_refused_call(network->limiter.events, process, err->text);
	if (event == JAIL_FAILED)
		error_prefix(err, "%s has failed: ", jail->program->title);
}

static bool is_to_name_server(const struct stack_connect *request)
{
	return request->protocol == IPPROTO_TCP && request->address == WIRE_GATEWAY_ADDRESS &&
	       request->port == NS_DEFAULTPORT;
}

/* Returns false if the stack has failed. */
static bool pump_stack(struct network *network, struct error *err)
{
	struct stack_event event;
	enum jail_event result = gateway_read_stack(&network->gateway.stack, &event, err);

	log_jail_event(network, &network->gateway.stack, result, err);
	if (result != JAIL_MESSAGE)
		return result >= 0;
	switch ((enum stack_event_kind)event.kind) {
	case STACK_LOOKUP:
		lookups_begin(&network->lookups, &event.lookup);
		break;
	case STACK_BAD_LOOKUP:
		lookups_refuse(&network->lookups, &event.lookup, NULL);
		break;
	case STACK_CONNECT:
		if (is_to_name_server(&event.connect))
			lookups_connect(&network->lookups, event.connect.request_id);
		else
			egress_begin(&network->egress, &event.connect);
		break;
	case STACK_DROPPED:
		flows_log_drop(&network->flows, event.dropped.reason, event.dropped.count);
		break;
	case STACK_FINISHED:
		network->has_last_frame = true;
		break;
	}
	return true;
}

/* Returns false if the proxy has failed. */
static bool pump_proxy(struct network *network, struct error *err)
{
	struct proxy_event event;
	enum jail_event result = gateway_read_proxy(&network->gateway.proxy, &event, err);
	struct flow *flow =
		result == JAIL_MESSAGE ? flows_find_carried(&network->flows, event.flow) : NULL;

	log_jail_event(network, &network->gateway.proxy, result, err);
	if (flow && event.kind == PROXY_ENDED)
		flows_end(&network->flows, flow, event.ended);
	else if (flow)
		withheld_report(&network->flows, flow, network->config, &event.withheld);
	return result >= 0;
}

static void accept_callers(struct network *network)
{
	for (size_t i = 0; i < network->ports.count; i++) {
		struct port *port = &network->ports.items[i];
		struct address caller = { 0 };
		AUTO_CLOSE int socket = ports_accept(&network->ports, port, &caller);

		if (socket >= 0 && start_gateway(network))
			ingress_begin(&network->flows, port->option, caller, fd_take(&socket));
	}
}

int network_accept_peer(struct network *network, struct connect_request *request, struct error *err)
{
	return start_gateway(network) ? peers_answer(&network->flows, &network->names, request, err)
				      : fail(err, "the sandbox's network has closed");
}

static void start_at_first_frame(struct network *network)
{
	if (recv(network->frames, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		start_gateway(network);
	else if (network->has_frame)
		fd_close(&network->frames);
}

void network_pump(struct network *network)
{
	struct error err;

	rate_limiter_flush(&network->limiter, false);
	authority_pump(&network->authority);
	if (network->state == NETWORK_OFF || network->state == NETWORK_ASLEEP)
		return;
	if (network->has_frame && network->frames >= 0)
		start_at_first_frame(network);
	bool has_proxy = pump_proxy(network, &err);
	if (!has_proxy || !pump_stack(network, &err))
		fail_gateway(network, &err);
	if (network->state == NETWORK_BROKEN && (!has_proxy || !network->flows.count))
		end_gateway(network, HAS_CLOSED);
	bool has_new_names = names_pump(&network->names);
	if (has_new_names)
		lookups_resume(&network->lookups);
	egress_pump(&network->egress, has_new_names);
	ingress_pump(&network->flows);
	accept_callers(network);
}

static bool is_drain_step_over(const struct network *network)
{
	if (clock_now_ns() >= network->drain_deadline_ns)
		return true;
	if (network->drain == DRAIN_FRAMES)
		return network->state != NETWORK_CLOSING || network->has_last_frame;
	return !network->flows.count;
}

static void begin_drain_step(struct network *network, enum network_drain step)
{
	network->drain = step;
	network->flows.is_closing = true;
	network->drain_deadline_ns = clock_after_ms(DRAIN_MS);
	if (step == DRAIN_FRAMES)
		network->state = NETWORK_CLOSING;
	else
		cut_all(network, step == DRAIN_CUT_FLOWS, GUEST_HAS_GONE);
	if (step == DRAIN_FLOWS)
		gateway_send_to_proxy(&network->gateway,
				      (struct proxy_command){ .kind = PROXY_FINISH }, NULL);
}

bool network_drain(struct network *network)
{
	if (!network_is_draining(network)) {
		if (network->frames >= 0)
			start_at_first_frame(network);
		begin_drain_step(network,
				 network->state == NETWORK_BUSY ? DRAIN_FRAMES : DRAIN_CUT_FLOWS);
	}
	while (network->drain != DRAIN_OVER && is_drain_step_over(network)) {
		if (network->drain == DRAIN_CUT_FLOWS)
			network->drain = DRAIN_OVER;
		else
			begin_drain_step(network, network->drain + 1);
	}
	return network->drain == DRAIN_OVER;
}

void network_close(struct network *network)
{
	cut_all(network, true, GUEST_HAS_GONE);
	end_gateway(network, GUEST_HAS_GONE);
	network->state = NETWORK_OFF;
	network->drain = DRAIN_NOT_BEGUN;
}

bool network_has_connections(struct network *network)
{
	FOR_EACH_IN (flow, &network->flows)
		if (flow->protocol == IPPROTO_TCP)
			return true;
	return false;
}

int network_sleep(struct network *network, struct error *err)
{
	struct ports open = network->ports;

	network->ports.count = 0;
	network_close(network);
	network->ports = open;
	network->state = NETWORK_ASLEEP;
	return ports_set(&network->ports, network->record->config.publish, err);
}

bool network_has_caller(const struct network *network)
{
	for (size_t i = 0; i < network->ports.count; i++)
		if (network->ports.items[i].has_caller)
			return true;
	return false;
}

void network_reject_callers(struct network *network)
{
	struct address caller;

	for (struct port *port = network->ports.items;
	     port < network->ports.items + network->ports.count; port++) {
		port->has_caller = true;
		fd_close(&(int){ ports_accept(&network->ports, port, &caller) });
	}
}
