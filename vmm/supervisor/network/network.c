#include "network.h"

#include <arpa/nameser.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "program.h"
#include "quota.h"
#include "wire.h"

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
	network->frames = -1;
	names_init(&network->names);
	authority_init(&network->authority);
}

static struct network_config *draw(const struct network *network, const struct vmm_config *given,
				   const char *authority, struct error *err)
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

	*config = draw(network, given, authority, err);
	if (*config && (*config)->secret_count && !(*config)->authority) {
		int result =
			authority_take(&network->authority,
				       network->record->config.jail != VMM_JAIL_BEST, &made, err);

		network_config_free(*config);
		*config = result > 0 ? draw(network, given, made, err) : NULL;
		if (result == 0)
			return 0;
	}
	return *config ? 1 : -1;
}

static void end_gateway(struct network *network, const char *why)
{
	jail_end(&network->stack);
	jail_end(&network->proxy);
	fd_close(&network->frames);
	ports_set(&network->ports, NULL, NULL);
	names_close(&network->names);
	network->lookup_count = 0;
	while (network->flows.count) {
		struct flow *flow = network->flows.items[0];

		flows_fail(network, flow, flow->why_cut ?: why);
	}
}

static void cut_all(struct network *network, bool even_carried, const char *why)
{
	for (size_t i = network->flows.count; i--;)
		if (even_carried || network->flows.items[i]->state != FLOW_CARRIED)
			flows_cut(network, network->flows.items[i], why);
}

/* The proxy stays to report its flows, or a stack could erase what it had sent by dying. */
static void break_down(struct network *network, const struct error *why)
{
	if (network->state == NETWORK_BROKEN)
		return;
	network->state = NETWORK_BROKEN;
	network->failure = *why;
	rate_limiter_log(&network->limiter, EVENT_NETWORK_CLOSED,
			 json_pack("{so}", "reason", json_text(why->text)), NULL);
	jail_end(&network->stack);
	ports_set(&network->ports, NULL, NULL);
	cut_all(network, true, HAS_CLOSED);
}

static int configure_proxy(struct network *network, struct error *err)
{
	size_t size;
	int file = network_config_write_for_proxy(network->config, &network->record->config, &size,
						  err);

	if (file >= 0)
		gateway_send(&network->proxy,
			     (struct gateway_message){ .kind = GATEWAY_SETTINGS, .sent = size },
			     file, -1);
	return MIN(file, 0);
}

void network_apply_config(struct network *network, struct network_config *config)
{
	struct network_config *old = network->config;
	struct error err;

	network->config = config;
	for (size_t i = network->flows.count; i--;)
		if (!egress_may_stay(network, network->flows.items[i], old))
			flows_cut(network, network->flows.items[i], "an update has ended it");
	network_config_free(old);
	if (network->state == NETWORK_BUSY && configure_proxy(network, &err) < 0)
		break_down(network, &err);
}

int network_open(struct network *network, struct error *err)
{
	static const char *const programs[] = { GATEWAY_STACK, GATEWAY_PROXY, RESOLVER };
	char path[PATH_MAX];
	int ends[2];

	FOR_EACH (program, programs) {
		if (program_find(*program, path, err) < 0)
			return -1;
		if (access(path, X_OK) < 0)
			return fail_errno(err, "cannot start %s", path);
	}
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
	network->has_last_frame = false;
	network->failure.text[0] = '\0';
	return fd_take(&monitors);
}

int network_enter_cgroup(struct network *network, struct error *err)
{
	if (!network->cgroup[0] || network->state != NETWORK_BUSY)
		return 0;
	return quota_enter(network->cgroup, network->stack.pid, err) < 0
		       ? -1
		       : quota_enter(network->cgroup, network->proxy.pid, err);
}

bool network_start_gateway(struct network *network)
{
	bool strict = network->record->config.jail != VMM_JAIL_BEST;
	struct error err;

	if (network->state != NETWORK_IDLE)
		return network->state == NETWORK_BUSY;
	network->state = NETWORK_BUSY;
	if (gateway_start(&network->stack, &gateway_stack, strict, network->frames, &err) < 0 ||
	    gateway_start(&network->proxy, &gateway_proxy, strict, -1, &err) < 0 ||
	    network_enter_cgroup(network, &err) < 0 || configure_proxy(network, &err) < 0)
		break_down(network, &err);
	fd_close(&network->frames);
	return network->state == NETWORK_BUSY;
}

void network_watch(struct network *network, bool accepts, struct pollset *set)
{
	rate_limiter_watch(&network->limiter, set);
	authority_watch(&network->authority, set);
	if (network_is_draining(network))
		pollset_add_deadline(set, network->drain_deadline_ns);
	if (network->state == NETWORK_ASLEEP && accepts)
		ports_watch(&network->ports, set);
	if (network->state == NETWORK_OFF || network->state == NETWORK_ASLEEP)
		return;
	pollset_add(set, network->frames, POLLIN, &network->has_frame);
	jail_poll(&network->stack, set);
	jail_poll(&network->proxy, set);
	names_watch(&network->names, set);
	egress_watch(network, set);
	ingress_watch(network, set);
	/* Otherwise callers wait in the kernel's queue. */
	if (accepts && network->flows.count < GATEWAY_MAX_FLOWS && !network->stack.queued)
		ports_watch(&network->ports, set);
}

static int hear_half(struct network *network, struct jail *half, struct gateway_message *message,
		     struct error *err)
{
	const char *process = half == &network->stack ? "stack" : "relay";
	enum jail_event event = jail_receive(half, message, err);

	if (event == JAIL_VIOLATION)
		events_record_violation(network->limiter.events, process, err->text);
	if (event == JAIL_REFUSED)
		events_record_refused_call(network->limiter.events, process, err->text);
	if (event == JAIL_FAILED)
		error_prefix(err, "%s has failed: ", half->program->title);
	if (event != JAIL_MESSAGE)
		return event < 0 ? -1 : 0;
	message->text[sizeof(message->text) - 1] = '\0';
	return 1;
}

static int hear_stack(struct network *network, struct error *err)
{
	struct gateway_message message;
	int result = hear_half(network, &network->stack, &message, err);

	if (result <= 0)
		return result;
	if (message.kind == GATEWAY_LOOKUP && message.ticket < GATEWAY_MAX_LOOKUPS)
		lookups_begin(network, &message);
	else if (message.kind == GATEWAY_CONNECT && message.protocol == IPPROTO_TCP &&
		 message.address == WIRE_GATEWAY_ADDRESS && message.port == NS_DEFAULTPORT)
		lookups_connect(network, message.ticket);
	else if (message.kind == GATEWAY_CONNECT && message.port &&
		 (message.protocol == IPPROTO_TCP || message.protocol == IPPROTO_UDP))
		egress_begin(network, &message);
	else if (message.kind == GATEWAY_DROPPED && message.result < DROP_KIND_COUNT)
		flows_count_drop(network, message.result, message.sent);
	else if (message.kind == GATEWAY_FINISH)
		network->has_last_frame = true;
	else
		return fail(err, GATEWAY_STACK " sent a malformed message");
	return 0;
}

static int hear_proxy(struct network *network, struct error *err)
{
	struct gateway_message message;
	int result = hear_half(network, &network->proxy, &message, err);

	if (result <= 0)
		return result;
	if (message.kind == GATEWAY_ENDED && message.result <= END_FAILED)
		flows_hear_end(network, &message);
	else if (message.kind == GATEWAY_NOTICED && message.result < SIGN_COUNT)
		withheld_hear(network, &message);
	else
		return fail(err, GATEWAY_PROXY " sent a malformed message");
	return 0;
}

static void hear_first_frame(struct network *network)
{
	if (recv(network->frames, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		network_start_gateway(network);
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
		hear_first_frame(network);
	bool has_proxy = hear_proxy(network, &err) == 0;
	if (!has_proxy || hear_stack(network, &err) < 0)
		break_down(network, &err);
	if (network->state == NETWORK_BROKEN && (!has_proxy || !network->flows.count))
		end_gateway(network, HAS_CLOSED);
	bool has_new_names = names_pump(&network->names);
	if (has_new_names)
		lookups_resume(network);
	egress_pump(network, has_new_names);
	ingress_pump(network);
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
	network->drain_deadline_ns = clock_after_ms(DRAIN_MS);
	if (step == DRAIN_FRAMES)
		network->state = NETWORK_CLOSING;
	else
		cut_all(network, step == DRAIN_CUT_FLOWS, GUEST_HAS_GONE);
	if (step == DRAIN_FLOWS)
		gateway_send(&network->proxy, (struct gateway_message){ .kind = GATEWAY_FINISH },
			     -1, -1);
}

bool network_drain(struct network *network)
{
	if (!network_is_draining(network)) {
		if (network->frames >= 0)
			hear_first_frame(network);
		begin_drain_step(network,
				 network->state == NETWORK_BUSY ? DRAIN_FRAMES : DRAIN_CUT_FLOWS);
	}
	while (is_drain_step_over(network)) {
		if (network->drain == DRAIN_CUT_FLOWS)
			return true;
		begin_drain_step(network, network->drain + 1);
	}
	return false;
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
