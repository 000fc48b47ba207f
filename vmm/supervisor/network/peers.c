/*
 * A private network is only a name in the records of its sandboxes. A flow between two of them is a
 * Unix socket between their proxys, and the supervisors at both ends must agree to it.
 */
#include "fd.h"
#include "network.h"
#include "unix_socket.h"

struct search {
	const char *network, *name;
	char *peer;
};

/* Names in the DNS have no case, and those of sandboxes have. */
static int consider(void *context, int sandboxes, const char *name, struct error *err)
{
	const struct search *search = context;
	struct record record;

	if (search->peer[0] || strcasecmp(name, search->name) != 0)
		return 0;
	AUTO_CLOSE int directory = record_open_directory(sandboxes, name, err);
	record_load(directory, name, &record);
	if (strcmp(record.config.network ?: "", search->network) == 0)
		snprintf(search->peer, HOME_NAME_MAX + 1, "%s", name);
	record_free(&record);
	return 0;
}

bool peers_find(const struct network *network, const char *name, char peer[HOME_NAME_MAX + 1])
{
	struct search search = { network->record->config.network, name, peer };
	struct error ignored;

	peer[0] = '\0';
	if (search.network && strlen(name) <= HOME_NAME_MAX)
		home_walk(HOME_SANDBOXES, consider, &search, &ignored);
	return peer[0];
}

static int join(struct network *network, struct flow *flow, struct error *err)
{
	flow->is_peer = true;
	snprintf(flow->peer_network, sizeof(flow->peer_network), "%s",
		 network->record->config.network);
	snprintf(flow->rule, sizeof(flow->rule), NETWORK_PEER_RULE);
	return flows_announce(network, flow, err);
}

int peers_call(struct network *network, struct flow *flow, const char *peer, struct error *err)
{
	const struct vmm_config *own = &network->record->config;
	AUTO_CLOSE int sandboxes =
		join(network, flow, err) < 0 ? -1 : home_open(HOME_SANDBOXES, err);
	AUTO_CLOSE int directory = sandboxes < 0 ? -1 : record_open_directory(sandboxes, peer, err);
	int type = flow->protocol == IPPROTO_UDP ? SOCK_SEQPACKET : SOCK_STREAM, ends[2];
	struct sockaddr_un address;

	if (directory < 0)
		return -1;
	unix_address_at(&address, directory, RECORD_SOCKET);
	flow->call = unix_connect(&address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (flow->call < 0)
		return fail(err, "that sandbox %s",
			    errno == EAGAIN ? "is too busy" : "does not run");
	if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	flow->socket = ends[0];
	return request_send(flow->call,
			    REQUEST(connect_request, { .name = peer }, own->network, own->name,
				    flow->protocol, flow->port, { theirs }),
			    err);
}

int peers_check(const struct network *network, const struct connect_request *request,
		struct error *err)
{
	const char *own = network->record->config.network;

	if (!own || strcmp(own, request->network ?: "") != 0 || !request->caller ||
	    request->fds.flow < 0)
		return fail(err, "the sandbox is not on that network");
	return 0;
}

int peers_answer(struct network *network, struct connect_request *request, struct error *err)
{
	char caller[NAME_BYTES] = "";

	if (!network_start_gateway(network))
		return fail(err, "the sandbox's network has closed");
	struct flow *flow = flows_add(network, (uint8_t)request->protocol, (uint16_t)request->port);
	if (!flow)
		return fail(err, "the sandbox has too many connections");
	text_append(caller, sizeof(caller), "%s", request->caller);
	name_normalize(caller);
	/* The guest sees the address that it would get for the caller's name, and may call back. */
	struct name *name = names_enter(&network->names, caller);
	snprintf(name->peer, sizeof(name->peer), "%s", request->caller);
	memcpy(flow->name, caller, sizeof(caller));
	flow->is_inbound = true;
	flow->socket = fd_take(&request->fds.flow);
	if (join(network, flow, err) < 0)
		flows_fail(network, flow, err->text);
	else
		flows_carry(network, flow, name->address);
	return 0;
}
