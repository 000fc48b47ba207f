/* The agent, seen from outside: its connection, its heartbeat, and what is not about one task. */
#pragma once

#include "cloning.h"
#include "tasks.h"
#include "time_sync.h"

#define AGENT_MAX_PURGES 64

struct agent {
	struct link link;
	struct tasks *tasks;
	const struct vmm_config *config; /* its limits may change at any time */
	bool reached;			 /* it has answered at least once */
	bool keeps_holes;		 /* as it said then */
	bool has_booted;		 /* and any init has too */
	struct error boot_complaint;

	bool awaits_pong;
	uint64_t heard_ns; /* when it last answered or, while we await that, when we asked */
	struct wire_strain strain, logged_strain;
	struct time_sync time_sync;
	struct cloning cloning;

	/* The last tasks whose processes were to be killed after they had finished; a circle. */
	uint32_t purges[AGENT_MAX_PURGES];
	size_t purge_count;

	struct iovec brief; /* the latest, which its owner keeps; if there has been none, NULL */

	bool is_restored; /* it has served another guest, and has booted when it has had the news */
	struct wire_restored news;
	bool awaits_sync;
	bool is_excused; /* from answering, since the guest is being held */

	bool is_leaving; /* it is to shut the guest down */
	uint32_t grace_ms;
	bool has_failed; /* so it is given no task, and its word on one no longer counts */

	/* On this connection. */
	struct agent_told {
		bool greeted, ping, shutdown, brief, news, sync;
		uint64_t pids;
		size_t purges;
	} told;
};

int agent_open(struct agent *agent, struct tasks *tasks, const struct vmm_config *config,
	       struct error *err);
void agent_close(struct agent *agent);

/* For a guest that goes on from a checkpoint. CLONE is the record of one that is new, or NULL. */
void agent_restore(struct agent *agent, const struct record *clone);

/* Whether it takes holes and hard links in a copy. A guest that is booting has our own agent. */
static inline bool agent_keeps_holes(const struct agent *agent)
{
	return agent->reached ? agent->keeps_holes : !agent->is_restored;
}

void agent_excuse(struct agent *agent, bool is_excused);

/* It writes out what the guest's file systems hold, and `awaits_sync` says if it has not yet. */
void agent_sync(struct agent *agent);

/* The guest has dialled the agent's port. Returns its end of a connection, or -1 to refuse. */
int agent_answer(struct agent *agent, uint32_t guest_port);

void agent_watch(struct agent *agent, struct pollset *set);

/* Fails if the agent has broken the protocol, or has been silent for too long. */
int agent_hear(struct agent *agent, struct error *err);

void agent_speak(struct agent *agent);

/* It hears this before any later command. */
void agent_brief(struct agent *agent, struct iovec brief);

/* Kills what a task that has finished has left running. */
void agent_purge(struct agent *agent, uint32_t task);

/* Its processes have GRACE_MS from SIGTERM to SIGKILL. */
void agent_shut_down(struct agent *agent, uint64_t grace_ms);
