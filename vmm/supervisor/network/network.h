/*
 * A sandbox's network, as the supervisor sees it. Each name and each flow is judged, logged, and
 * only then connected. This file starts and ends the gateway, and passes its events to the parts
 * that handle them: lookups.h, egress.h, ingress.h, peers.h and flows.h. None of those calls back.
 */
#pragma once

#include "ca.h"
#include "egress.h"
#include "lookups.h"
#include "peers.h"
#include "ports.h"

enum network_state {
	NETWORK_OFF,
	NETWORK_IDLE, /* The gateway starts when the first frame or caller comes. */
	NETWORK_BUSY,
	NETWORK_CLOSING,
	NETWORK_BROKEN, /* A gateway process has failed. Nothing passes until the next boot. */
	NETWORK_ASLEEP, /* Only the published ports are open, and their callers wait. */
};

/* Once the guest has gone, the gateway gets a moment for each of these steps. */
enum network_drain {
	DRAIN_NOT_BEGUN,
	DRAIN_FRAMES,	 /* The stack reads the last frames. */
	DRAIN_FLOWS,	 /* The proxy delivers what the guest has sent. */
	DRAIN_CUT_FLOWS, /* It reports on the flows that have been cut. */
	DRAIN_OVER,
};

struct network {
	const struct record *record;
	const char *cgroup;	       /* The gateway runs in this one, unless it is "". */
	struct network_config *config; /* It is NULL unless the sandbox has a gateway. */

	enum network_state state;
	enum network_drain drain;
	uint64_t drain_deadline_ns;
	int frames; /* The stack's end of the socket for frames, until the stack has it. */
	bool has_frame, has_last_frame;

	struct gateway gateway;
	struct authority authority;
	struct rate_limiter limiter;
	struct advice advice;
	struct ports ports;
	struct egress egress;
	struct flows flows;
	struct lookups lookups;
	struct names names;
};

/* NETWORK must be zero. Neither it nor what it is given may move afterwards. */
void network_init(struct network *network, const struct record *record, struct events *events,
		  const char *cgroup);

/*
 * Makes a new *CONFIG from the record, and from the environment and the secrets that are GIVEN.
 * AUTHORITY is one that a saved guest trusts, or NULL. Returns 1 or -1, or 0 if the configuration
 * needs a certificate authority that is still being made. Then call it again after network_pump().
 */
int network_prepare_config(struct network *network, const struct vmm_config *given,
			   const char *authority, struct network_config **config,
			   struct error *err);

static inline void network_cancel_authority(struct network *network)
{
	authority_cancel(&network->authority);
}

/* Takes CONFIG, and cuts the flows that it no longer allows. */
void network_apply_config(struct network *network, struct network_config *config);

/* Opens the network for a guest. Returns the monitor's end of the socket for frames. */
int network_open(struct network *network, struct error *err);

/* ACCEPTS says whether the guest has booted far enough to be called. */
void network_watch(struct network *network, bool accepts, struct pollset *set);
void network_pump(struct network *network);

/* Connects a peer, whose request has passed peers_check(), to the guest. */
int network_accept_peer(struct network *network, struct connect_request *request,
			struct error *err);

/* Call it when the record's cgroup has been made or changed. */
int network_enter_cgroup(struct network *network, struct error *err);

/* Call it in each turn once the monitor has gone. Returns true when the gateway has finished. */
bool network_drain(struct network *network);

static inline bool network_is_draining(const struct network *network)
{
	return network->drain != DRAIN_NOT_BEGUN;
}

/* Ends the gateway at once, with any flows that are left. */
void network_close(struct network *network);

/* Does the same, but the published ports stay open, or are opened. */
int network_sleep(struct network *network, struct error *err);

/* Whether a TCP flow is open. */
bool network_has_connections(struct network *network);

/* These are for the published ports of a sleeping sandbox. */
bool network_has_caller(const struct network *network);
void network_reject_callers(struct network *network);
