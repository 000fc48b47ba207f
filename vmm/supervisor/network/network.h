/*
 * A sandbox's network: here each name and flow is judged, logged and only then connected.
 *
 *   network.c  its life, and what the two halves of the gateway say
 *   lookups.c  the guest's questions about names
 *   flows.c    the table of flows, their events, and how they are handed to the gateway
 *   egress.c   where a flow from the guest may go, and the connection to there
 *   ingress.c  the callers of published ports
 *   peers.c    the other sandboxes of a --network
 *   withheld.c flows that go without a secret
 *   advice.c   what a user is told about all that
 */
#pragma once

#include "ca.h"
#include "hints.h"
#include "names.h"
#include "network_config.h"
#include "ports.h"
#include "rate_limiter.h"
#include "supervisor_protocol.h"

#define NETWORK_PEER_RULE "--network"

struct flow {
	uint64_t id, started_ns;
	enum {
		FLOW_RESOLVING,
		FLOW_DIALING,
		FLOW_OFFERED, /* to the guest's own address, by a published port */
		FLOW_CARRIED
	} state;
	bool is_inbound, is_peer, is_logged;
	uint32_t ticket; /* the stack's */

	/* The far end, but the guest's port if it is inbound. */
	uint8_t protocol;
	uint16_t port;
	char name[NAME_BYTES];
	bool has_address;
	struct address address;

	char rule[RULE_TEXT_BYTES], peer_network[HOME_NAME_MAX + 1];
	enum gateway_check check;
	enum gateway_route route;
	uint64_t secrets;
	json_t *secret_names; /* of each bit, under the config that it began with */
	uint64_t withheld;    /* those that it is known to go without */
	struct port_option published;
	const char *why_cut;

	/* While it dials. */
	struct resolution candidates;
	size_t tried;
	int socket, call; /* the second is to a peer's supervisor */
	int to_stack;	  /* until the proxy has it */
	bool is_ready;
	uint64_t deadline_ns;
};

struct lookup {
	uint32_t ticket;
	char name[NAME_BYTES];
};

enum network_state {
	NETWORK_OFF,
	NETWORK_IDLE, /* the gateway starts when the first frame or caller comes */
	NETWORK_BUSY,
	NETWORK_CLOSING,
	NETWORK_BROKEN,
	NETWORK_ASLEEP, /* there are only the ports, whose callers wait */
};

/* Once the guest has gone, the gateway gets a moment for each of these steps. */
enum network_drain {
	DRAIN_NOT_BEGUN,
	DRAIN_FRAMES,	 /* The stack reads the last frames. */
	DRAIN_FLOWS,	 /* The proxy delivers what the guest has sent. */
	DRAIN_CUT_FLOWS, /* It reports on the flows that have been cut. */
};

struct network {
	const struct record *record;
	const char *cgroup;	       /* for the gateway, or "" */
	struct network_config *config; /* NULL unless the sandbox has a gateway */
	struct rate_limiter limiter;
	struct hints failures; /* which are told only if a command fails */
	struct hints withheld; /* secrets, which are told in any case */

	struct authority authority;

	enum network_state state;
	enum network_drain drain;
	uint64_t drain_deadline_ns;
	struct error failure;
	int frames; /* the stack's end, until that has it */
	bool has_frame, has_last_frame;
	struct jail stack, proxy;
	struct ports ports;
	uint64_t next_id;

	size_t lookup_count;
	struct lookup lookups[GATEWAY_MAX_LOOKUPS];
	struct {
		size_t count;
		struct flow *items[GATEWAY_MAX_FLOWS];
	} flows;
	struct names names;
};

/* network.c. NETWORK must be zero, and what it is given must stay where it is. */
void network_init(struct network *network, const struct record *record, struct events *events,
		  const char *cgroup);

/*
 * Draws new *CONFIG from the record, and from the environment and the secrets that are GIVEN.
 * AUTHORITY is one that a saved guest trusts, or NULL. Returns 1, or -1, or 0 if they are sound but
 * need an authority that is still being made. Call it again after network_pump().
 */
int network_prepare_config(struct network *network, const struct vmm_config *given,
			   const char *authority, struct network_config **config,
			   struct error *err);

static inline void network_cancel_authority(struct network *network)
{
	authority_cancel(&network->authority);
}

/* Takes CONFIG, and applies them to the flows that there are. */
void network_apply_config(struct network *network, struct network_config *config);

/* For a guest. Returns the monitor's end of the socket for frames. */
int network_open(struct network *network, struct error *err);

/* ACCEPTS says whether the guest is far enough along to be called. */
void network_watch(struct network *network, bool accepts, struct pollset *set);
void network_pump(struct network *network);

/* Starts the gateway, unless it runs. False if it cannot. */
bool network_start_gateway(struct network *network);

/* The record's cgroup has been made or changed. */
int network_enter_cgroup(struct network *network, struct error *err);

/* Call it in each turn once the monitor has gone. Returns true when the gateway has finished. */
bool network_drain(struct network *network);

static inline bool network_is_draining(const struct network *network)
{
	return network->drain != DRAIN_NOT_BEGUN;
}

/* Ends the gateway at once, with any flows that are left. */
void network_close(struct network *network);

/* Likewise, but the ports stay open, or are opened. */
int network_sleep(struct network *network, struct error *err);

/* Whether a TCP flow is open. */
bool network_has_connections(struct network *network);

bool network_has_caller(const struct network *network);
void network_reject_callers(struct network *network);

/* advice.c */

/* Tells a client, whose command has failed, what the network has refused since then. */
void network_explain(const struct network *network, uint64_t since_ms, int socket);

/* Tells a client which secrets have been withheld since then. */
void network_warn_of_secrets(const struct network *network, uint64_t since_ms, int socket);

/* Tells a client, whose command has failed, that the guest has tried a network that it lacks. */
void network_explain_absence(const struct network *network, int socket);

/* Returns the end of a warning: how to add RULE, which may be NULL, to the rules that there are. */
struct error advice_to_allow(const struct network *network, const char *rule);

/* lookups.c */
void lookups_begin(struct network *network, const struct gateway_message *question);
void lookups_resume(struct network *network);

/* Grants a TCP connection to the name server, both of whose ends are in the stack. */
void lookups_connect(struct network *network, uint32_t ticket);

/* Whether an address is one of those that stand for names. A real one that a rule names is not. */
bool lookups_is_made_up(const struct network *network, uint32_t address);

/* flows.c. What ends a flow moves the last of the table into its place. */

/* NULL, having counted that, if there are too many. */
struct flow *flows_add(struct network *network, uint8_t protocol, uint16_t port);

struct destination flow_destination(const struct flow *flow);
void flow_write_host(const struct flow *flow, char host[NAME_BYTES]);

/* What each event about it says. */
json_t *flow_describe(const struct flow *flow);

/* The one that the proxy knows by TICKET, or NULL. */
struct flow *flows_find_carried(struct network *network, uint32_t ticket);

void flows_count_drop(struct network *network, enum gateway_drop kind, uint64_t count);

/* Before each attempt to connect. */
int flows_announce(struct network *network, struct flow *flow, struct error *err);

/* Hands its socket to the proxy. An inbound one seems to the guest to come from CALLER. */
void flows_carry(struct network *network, struct flow *flow, uint32_t caller);

/* The two steps of that. If the first fails, it has ended the flow. */
bool flows_give_to_stack(struct network *network, struct flow *flow,
			 struct gateway_message message);
void flows_give_to_proxy(struct network *network, struct flow *flow);

/* REMEDY is a rule that would allow it, or NULL. */
void flows_refuse(struct network *network, struct flow *flow, const char *why, const char *remedy);
void flows_fail(struct network *network, struct flow *flow, const char *why);
void flows_hear_end(struct network *network, const struct gateway_message *ended);

/* Ends it in whatever state it is. WHY must last. */
void flows_cut(struct network *network, struct flow *flow, const char *why);

/* withheld.c. Takes a GATEWAY_NOTICED. */
void withheld_hear(struct network *network, const struct gateway_message *notice);

/* ingress.c */
void ingress_watch(struct network *network, struct pollset *set);
void ingress_pump(struct network *network);

/* egress.c */
void egress_begin(struct network *network, const struct gateway_message *ask);
void egress_watch(struct network *network, struct pollset *set);
void egress_pump(struct network *network, bool has_new_names);

/* Whether a flow may go on under the config that have replaced OLD. */
bool egress_may_stay(const struct network *network, const struct flow *flow,
		     const struct network_config *old);

/* peers.c */
bool peers_find(const struct network *network, const char *name, char peer[HOME_NAME_MAX + 1]);

/* Gives the flow a socket, on which one byte will come if the peer's guest accepts. */
int peers_call(struct network *network, struct flow *flow, const char *peer, struct error *err);

/* The other side of that. */
int peers_check(const struct network *network, const struct connect_request *request,
		struct error *err);
int peers_answer(struct network *network, struct connect_request *request, struct error *err);
