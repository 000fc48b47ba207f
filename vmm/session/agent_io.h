/*
 * The connection to a guest's agent. It checks each frame, and hands it to a task or reports it to
 * the supervisor. It keeps what the supervisor has asked for, to repeat that on a new connection.
 */
#pragma once

#include "cloning_io.h"
#include "console.h"
#include "task_table.h"
#include "time_sync.h"

#define AGENT_MAX_PURGES 64

struct agent_io {
	struct link link;
	struct task_table *tasks;
	const struct console *console;
	struct time_sync time_sync;

	/* This starts anew with each guest. */
	struct agent_io_guest {
		uint32_t number;
		struct session_guest spec;
		bool is_restored, awaits_restored, awaits_pong, awaits_sync;
		bool is_distrusted, is_leaving;
		uint32_t grace_ms;
		struct wire_restored restored;
		struct iovec network; /* The latest configuration, or NULL. */
		struct cloning_io cloning;

		/* The last tasks to be purged, in a circular buffer. */
		uint32_t purges[AGENT_MAX_PURGES];
		size_t purge_count;
	} guest;

	/* What has happened on this connection. */
	bool is_connected, is_greeted;
	struct agent_io_sent {
		bool ping, shutdown, network, restored, sync;
		uint64_t pids;
		size_t purges;
	} sent;
};

/* AGENT must be zero. */
int agent_io_open(struct agent_io *agent, struct task_table *tasks, const struct console *console,
		  struct error *err);

void agent_io_begin(struct agent_io *agent, uint32_t number, const struct session_guest *spec);
void agent_io_end(struct agent_io *agent);

/* For the other requests about the guest. It takes the FDS that it keeps. */
int agent_io_handle(struct agent_io *agent, const struct session_request *request, int *fds,
		    struct error *err);

void agent_io_watch(struct agent_io *agent, struct pollset *set);

/* If the agent has broken the protocol, this reports that and drops the connection. */
void agent_io_receive(struct agent_io *agent);

/* Sends the agent what it does not know yet, as far as the link has room. */
void agent_io_flush(struct agent_io *agent);
