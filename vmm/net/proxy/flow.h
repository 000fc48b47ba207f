/* One flow in the proxy, from the supervisor's PROXY_CARRY to our PROXY_ENDED. */
#pragma once

#include "end.h"
#include "http.h"
#include "pollset.h"

enum flow_stage {
	STAGE_TUNNEL,	 /* The upstream proxy has not answered our CONNECT yet. */
	STAGE_SNIFF,	 /* The guest's first bytes have not shown its protocol yet. */
	STAGE_HANDSHAKE, /* The server's certificate has not been verified yet. */
	STAGE_HTTP,
	STAGE_COPY,
	STAGE_LINGER, /* Its end is reported, but the guest may still be reading. */
	STAGE_OVER,
};

struct flow {
	struct flow_spec spec;
	enum flow_stage stage;
	struct end guest, server;
	int reset_flag;
	struct http http;
	struct withheld withheld;
	struct buffer ahead; /* The bytes that were forwarded before the protocol was known. */
	uint64_t deadline_ns;
	const struct pollfd *polled[2];
};

/* Takes the guest's socket, the server's, and the reset flag. */
void flow_open(struct flow *flow, const struct flow_spec *spec, const int fds[3]);

void flow_watch(struct flow *flow, struct pollset *set);
void flow_pump(struct flow *flow);

/* Both end the flow, and report that once. Use the first only if the server has had everything. */
void flow_close(struct flow *flow);
void flow_reset(struct flow *flow, enum gateway_end how, const char *why);
