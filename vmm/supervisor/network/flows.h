/*
 * The supervisor's table of flows. It logs each flow, and hands the connected ones to the gateway.
 * Where a flow may go is decided in egress.c, ingress.c and peers.c.
 *
 * Ending a flow moves the last one of the table into its place, so loops that may do so run
 * backward.
 */
#pragma once

#include "advice.h"
#include "gateway.h"
#include "home.h"
#include "network_config.h"
#include "rate_limiter.h"
#include "resolver.h"

struct flow {
	uint64_t id, started_ns;
	enum {
		FLOW_RESOLVING,
		FLOW_DIALING,
		FLOW_OFFERED, /* A published port's caller waits for the guest to accept. */
		FLOW_CARRIED  /* The proxy has it, and will report its end. */
	} state;
	bool is_inbound, is_peer, is_logged;
	uint32_t request_id; /* The stack asked for it with this. */

	/* The far end. For an inbound flow, the port is the guest's. */
	uint8_t protocol;
	uint16_t port;
	char name[NAME_BYTES];
	bool has_address;
	struct address address;

	char rule[RULE_TEXT_BYTES], peer_network[HOME_NAME_MAX + 1];
	enum gateway_check check;
	enum gateway_route route;
	uint64_t secrets;
	json_t *secret_names; /* The name for each bit, since an update may renumber them. */
	uint64_t withheld;    /* The secrets that it has been reported to go without. */
	struct port_option published;
	const char *why_cut;

	/* These are used until it is carried. */
	struct resolution candidates;
	size_t tried;
	int socket;   /* to the far end */
	int call;     /* to a peer's supervisor */
	int to_stack; /* the end that the proxy will get */
	int reset_flag;
	bool is_ready;
	uint64_t deadline_ns;
};

struct flows {
	struct gateway *gateway;
	struct rate_limiter *limiter;
	struct advice *advice;
	bool is_closing; /* The guest or the gateway has gone, so a failure is worth no hint. */

	uint64_t last_id;
	size_t count;
	struct flow *items[GATEWAY_MAX_FLOWS];
};

struct destination flow_destination(const struct flow *flow);
void flow_write_host(const struct flow *flow, char host[NAME_BYTES]);

/* The details that every event about it has. */
json_t *flow_describe(const struct flow *flow);

/* Makes the flow's Unix socket and, unless it has one, its reset flag. Sets errno on failure. */
int flow_make_sockets(struct flow *flow, int ends[2]);

/* If there are too many, it logs a drop and returns NULL. */
struct flow *flows_add(struct flows *flows, uint8_t protocol, uint16_t port);

/* Returns the one that the proxy knows by ID, or NULL. */
struct flow *flows_find_carried(struct flows *flows, uint32_t id);

void flows_log_drop(struct flows *flows, enum gateway_drop reason, uint64_t count);

/* Call it before each attempt to connect. If it fails, the attempt must not be made. */
int flows_log_connect(struct flows *flows, struct flow *flow, struct error *err);

/* ARRIVAL is NULL for an outbound flow. Returns false if it has had to end the flow. */
bool flows_give_to_stack(struct flows *flows, struct flow *flow,
			 const struct stack_arrival *arrival);

/* Follows that. CONFIG is NULL for an inbound flow, which gets no secrets. */
void flows_give_to_proxy(struct flows *flows, struct flow *flow,
			 const struct network_config *config);

/* Both end a flow that the proxy does not have. REMEDY is a rule that would allow it, or NULL. */
void flows_refuse(struct flows *flows, struct flow *flow, const char *why, const char *remedy);
void flows_fail(struct flows *flows, struct flow *flow, const char *why);

/* Ends a flow that the proxy has reported. */
void flows_end(struct flows *flows, struct flow *flow, struct proxy_ended ended);

/* Ends it now, or asks the proxy to. WHY must outlive the flow. */
void flows_cut(struct flows *flows, struct flow *flow, const char *why);
