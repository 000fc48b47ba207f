/* The stack's table of flows. A function that returns a flow returns NULL if there is none. */
#pragma once

#include "buffer.h"
#include "gateway_protocol.h"
#include "packet.h"

struct flow {
	struct packet key; /* The protocol, addresses and ports of what the guest sends. */
	uint32_t request_id;
	int socket;	/* It is -1 until the supervisor has granted the flow. */
	int reset_flag; /* It comes with the socket. */
	bool confirms;	/* Its caller waits for a byte, which says that the guest has accepted. */

	struct {
		/* The guest's sequence numbers and window. */
		uint32_t first_sequence, last_acknowledged, end;
		uint16_t window;
		enum {
			FIN_NONE,
			FIN_WITHHELD, /* The guest has sent its FIN, and libslirp has not seen it.
				       */
			FIN_FED
		} fin;
		/* libslirp's. */
		uint32_t acknowledged, own_end;
		uint16_t own_window;
		uint32_t written; /* How many bytes it has written to the socket. */
		bool has_ended, cannot_write;
		unsigned answers; /* How many segments it has sent. */
		unsigned
			held; /* How many it holds that came out of order, and the last of those. */
		uint32_t held_until;
	} tcp;

	struct {
		struct buffer waiting; /* Datagrams that await the grant, each after its size. */
		uint64_t deadline_ns;
		bool ready;
	} udp;
};

extern struct flows {
	size_t count;
	struct flow *items[GATEWAY_MAX_FLOWS];
} flows;

struct flow *flows_find(const struct packet *key);
struct flow *flows_find_request(uint32_t request_id);
struct flow *flows_find_socket(int socket);

/* Whether a UDP flow still waits for the supervisor's reply. */
bool flows_are_asking(void);

/* Starts one from the guest's first packet, and asks the supervisor for it. */
struct flow *flows_ask(const struct packet *first);

/* Starts one toward the guest. */
struct flow *flows_admit(const struct stack_arrival *arrival);

/* Leaves its socket open. Unless the guest's FIN has been passed on, closing that is a reset. */
void flows_remove(struct flow *flow);
