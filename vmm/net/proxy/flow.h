/* One flow, from the supervisor's GATEWAY_CARRY to our GATEWAY_ENDED. */
#pragma once

#include "end.h"
#include "http.h"
#include "pollset.h"

enum flow_stage {
	STAGE_TUNNEL,	 /* a proxy has yet to answer */
	STAGE_SNIFF,	 /* the guest has yet to show what it speaks */
	STAGE_HANDSHAKE, /* the server has yet to prove its name */
	STAGE_HTTP,
	STAGE_COPY,
	STAGE_LINGER, /* it has been reported, and only the guest is left to hear the last of it */
	STAGE_OVER,
};

struct flow {
	struct flow_spec spec;
	enum flow_stage stage;
	struct end guest, server;
	int reset_flag;
	struct http http;
	struct withheld withheld;
	struct buffer ahead; /* what the server was given before it turned out to be HTTP */
	uint64_t deadline_ns;
	const struct pollfd *polled[2];
};

/* Takes the guest's socket, the server's, and the reset flag. */
void flow_open(struct flow *flow, const struct flow_spec *spec, const int fds[3]);

void flow_watch(struct flow *flow, struct pollset *set);
void flow_pump(struct flow *flow);

/* Both report it, unless that has been done. The first is for a server that has had all. */
void flow_close(struct flow *flow);
void flow_reset(struct flow *flow, enum gateway_end how, const char *why);
