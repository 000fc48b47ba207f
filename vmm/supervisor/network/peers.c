#include "peers.h"

#include "fd.h"
#include "record.h"
#include "text.h"
#include "unix_socket.h"

struct search {
	const char *network, *name;
	char *peer;
};

/* DNS names ignore case, although the names of sandboxes do not. */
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

bool peers_find(const struct vmm_config *own, const char *name, char peer[HOME_NAME_MAX + 1])
{
	struct search search = { own->network, name, peer };
	struct error ignored;

	peer[0] = '\0';
	if (search.network && strlen(name) <= HOME_NAME_MAX)
		home_walk(HOME_SANDBOXES, consider, &search, &ignored);
	return peer[0];
}

static int join(struct flows *flows, struct flow *flow, const char *network, struct error *err)
{
	flow->is_peer = true;
	snprintf(flow->peer_network, sizeof(flow->peer_network), "%s", network);
	snprintf(flow->rule, sizeof(flow->rule), PEERS_RULE);
	return flows_log_connect(flows, flow, err);
}

int peers_call(struct flows *flows, struct flow *flow, const struct vmm_config *own,
	       const char *peer, struct error *err)
{
	AUTO_CLOSE int sandboxes =
		join(flows, flow, own->network, err) < 0 ? -1 : home_open(HOME_SANDBOXES, err);
	AUTO_CLOSE int directory = sandboxes < 0 ? -1 : record_open_directory(sandboxes, peer, err);
	struct sockaddr_un address;
	int ends[2];

	if (directory < 0)
		return -1;
	unix_address_at(&address, directory, RECORD_SOCKET);
	flow->call = unix_connect(&address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (flow->call < 0)
		return fail(err, "that sandbox %s",
			    errno == EAGAIN ? "is too busy" : "does not run");
	if (flow_make_sockets(flow, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	flow->socket = ends[0];
	return request_send(flow->call,
			    REQUEST(connect_request, { .name = peer }, own->network, own->name,
				    flow->protocol, flow->port, { theirs, flow->reset_flag }),
			    err);
}

int peers_check(const struct vmm_config *own, const struct connect_request *request,
		struct error *err)
{
	if (!own->network || strcmp(own->network, request->network ?: "") != 0 ||
	    !request->caller || request->fds.flow < 0)
		return fail(err, "the sandbox is not on that network");
	return 0;
}

int peers_answer(struct flows *flows, struct names *names, struct connect_request *request,
		 struct error *err)
{
	struct flow *flow = flows_add(flows, (uint8_t)request->protocol, (uint16_t)request->port);
	char caller[NAME_BYTES] = "";

	if (!flow)
		return fail(err, "the sandbox has too many connections");
	text_append(caller, sizeof(caller), "%s", request->caller);
	name_normalize(caller);
	/* The guest sees the address that it would get for the caller's name, and may call back. */
	struct name *name = names_enter(names, caller);
	snprintf(name->peer, sizeof(name->peer), "%s", request->caller);
	memcpy(flow->name, caller, sizeof(caller));
	flow->is_inbound = true;
	flow->socket = fd_take(&request->fds.flow);
	flow->reset_flag = fd_take(&request->fds.reset_flag);
	const struct stack_arrival offer = { name->address, flow->port, flow->protocol,
					     .confirms = true };
	if (join(flows, flow, request->network, err) < 0)
		flows_fail(flows, flow, err->text);
	else if (flows_give_to_stack(flows, flow, &offer))
		flows_give_to_proxy(flows, flow, NULL);
	return 0;
}
