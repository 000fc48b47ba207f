/*
 * The stack: the half of the gateway that turns a guest's frames into streams and datagrams. It
 * decides nothing, and holds only Unix sockets.
 *
 *   nic.c     frames to and from the guest
 *   flows.c    the table of flows
 *   lookups.c  the guest's name server
 *   udp.c      flows of datagrams
 *   tcp.c      which segments libslirp gets to see
 *   engine.c   libslirp, and the sockets that it believes it makes
 */
#pragma once

#include "buffer.h"
#include "gateway_jail.h"
#include "packet.h"
#include "pollset.h"
#include "wire.h"

struct flow {
	struct packet key; /* the protocol, addresses and ports of what the guest sends */
	uint32_t ticket;
	int socket;    /* -1 until the supervisor has granted it */
	bool confirms; /* its caller waits to hear that the guest has accepted */

	struct {
		/* The guest's numbers. */
		uint32_t first_sequence, last_acknowledged, end;
		uint16_t window;
		enum {
			FIN_NONE,
			FIN_WITHHELD,
			FIN_FED
		} fin;
		/* And libslirp's. */
		uint32_t acknowledged, own_end;
		uint16_t own_window;
		uint32_t written; /* to the socket */
		bool has_ended, cannot_write;
		unsigned answers; /* its segments */
		unsigned held;	  /* by it, out of order, and up to where */
		uint32_t held_until;
	} tcp;

	struct {
		struct buffer waiting; /* datagrams, each after its size */
		uint64_t deadline_ns;
		bool ready;
	} udp;
};

struct flows {
	size_t count;
	struct flow *items[GATEWAY_MAX_FLOWS];
};

/* nic.c */
void nic_open(int socket);
void nic_watch(struct pollset *set);

/* Acts on the frames that have come. False once the guest has gone. */
bool nic_pump(void);

/* These wait for the guest to make room. */
void nic_send_frame(const void *frame, size_t size);
void nic_send(const struct packet *packet);

/* Says that PACKET cannot be delivered: with a reset if it is TCP, or else by ICMP. */
void nic_refuse(const struct packet *packet);

void nic_count_drop(enum gateway_drop kind);

/* flows.c. What returns a flow may return NULL. */
extern struct flows flows;

struct flow *flows_find(const struct packet *key);
struct flow *flows_find_ticket(uint32_t ticket);
struct flow *flows_find_socket(int socket);
bool flows_are_asking(void); /* any of UDP */

/* Starts one from the guest's first packet, and asks the supervisor for it. */
struct flow *flows_ask(const struct packet *first);

/* Starts one toward the guest. */
struct flow *flows_admit(const struct gateway_message *arrived);

/* Leaves its socket open. */
void flows_remove(struct flow *flow);

/* lookups.c. A socket, which may be -1, is taken if there is room for it. */
void lookups_ask(const struct packet *packet);
void lookups_accept(int *socket);
void lookups_answer(const struct gateway_message *found, int *socket);
void lookups_watch(struct pollset *set);
void lookups_pump(void);

/* udp.c and tcp.c. A flow has its socket by the time that it is granted or has arrived. */
void udp_receive(const struct packet *packet);
void udp_grant(struct flow *flow);
void udp_close(struct flow *flow);
void udp_watch(struct pollset *set);
void udp_pump(void);

/* The frame has had these flags cleared, and the packet has not. */
#define TCP_WITHHELD (TH_URG | TH_FIN)

void tcp_receive(const uint8_t *frame, size_t size, const struct packet *packet);
void tcp_grant(struct flow *flow);
void tcp_pump(void);

/* The guest has gone. A flow that it had ended still delivers what is left. */
void tcp_abandon(struct flow *flow);

/* What libslirp does. */
void tcp_send(const uint8_t *frame, size_t size);
void tcp_wrote(int socket, ssize_t result);
void tcp_closed(int socket);

/* engine.c. Feeding may end any flow. */
int engine_open(struct error *err);
void engine_feed(const uint8_t *frame, size_t size);
void engine_feed_arp(const uint8_t *frame, size_t size);

/* libslirp takes the flow's socket. SYN is as the guest sent it. */
void engine_connect(const struct flow *flow, const uint8_t *syn, size_t size);
void engine_accept(const struct flow *flow);

/* Nothing may be fed between these two. */
void engine_watch(struct pollset *set);
void engine_pump(const struct pollset *set);
