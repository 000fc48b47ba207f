/* The monitor process, seen from outside. Nothing that it does, or fails to do, can block us. */
#pragma once

#include "monitor_protocol.h"
#include "pollset.h"

/* A sound monitor never has this many waiting: it has fewer vsock connections. */
#define MONITOR_MAX_ORDERS 4096

struct monitor {
	struct jail_process process;
	struct jail_ticket ticket;
	int listener;
	bool has_event, has_violation;
	bool ready, gone;
	bool was_caught; /* by the kernel at a forbidden call, as monitor_end() has just found */
	bool is_logging; /* written pages, or has been told to */
	unsigned leaves; /* for the calls that this takes */

	size_t first_order, order_count;
	struct pending_order {
		struct monitor_order order;
		int socket;
	} orders[MONITOR_MAX_ORDERS];
};

/* MONITOR must be zero. */
void monitor_init(struct monitor *monitor);

/* It does nothing until it is configured, and runs no guest until it is ordered to. */
int monitor_spawn(struct monitor *monitor, struct error *err);
int monitor_configure(struct monitor *monitor, struct monitor_config *config, struct error *err);

void monitor_watch(struct monitor *monitor, struct pollset *set);

/* 1 with an event, 0 if there is none now, or -1 if the monitor has broken out of its part. */
int monitor_receive(struct monitor *monitor, struct monitor_event *event, struct error *err);

/* Takes SOCKET, which may be -1. */
void monitor_order(struct monitor *monitor, struct monitor_order order, int socket);

void monitor_measure(const struct monitor *monitor, uint64_t *cpu_ms, uint64_t *memory_bytes);

/* Kills it unless it has ended, and waits. HOW then says in what way it went. */
void monitor_end(struct monitor *monitor, struct error *how);
