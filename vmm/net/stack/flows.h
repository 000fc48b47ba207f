/* The stack's table of flows. A function that returns a flow returns NULL if there is none. */
#pragma once

#include "buffer.h"
#include "gateway_protocol.h"
#include "pollset.h"
#include "tcp.h"

_Static_assert(2 * TCP_BUFFER_BYTES * GATEWAY_MAX_FLOWS <= GATEWAY_MAX_MEMORY_BYTES * 2 / 3,
	       "a guest that fills every buffer must not run the stack out of memory");

struct flow {
	struct packet key; /* The protocol, addresses and ports of what the guest sends. */
	uint32_t request_id;
	int socket;	/* It is -1 until the supervisor has granted the flow. */
	int reset_flag; /* It comes with the socket. */
	bool confirms;	/* Its caller waits for a byte, which says that the guest has accepted. */

	struct {
		struct tcp tcp;
		const struct pollfd *polled;
		bool has_changed;  /* A segment may have become due. */
		bool awaits_guest; /* Its SYN waits for the guest's hardware address. */
		bool has_read_eof, was_reset;
		bool is_shut;	   /* The guest's FIN has been passed on. */
		bool cannot_write; /* The socket takes no more of the guest's bytes. */
	} stream;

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

/* Whether a UDP flow still waits for the supervisor's reply. */
bool flows_are_asking(void);

/* Starts one from the guest's first packet, and asks the supervisor for it. */
struct flow *flows_ask(const struct packet *first);

/* Starts one toward the guest. */
struct flow *flows_admit(const struct stack_arrival *arrival);

/* Closes its socket. Unless the guest's FIN has been passed on, that is a reset. */
void flows_remove(struct flow *flow);
