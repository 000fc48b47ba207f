/*
 * What the supervisor knows of a guest's agent and its console, and what it asks of the agent. All
 * of it passes through the session. The heartbeat is kept here, so it covers the session too.
 */
#pragma once

#include "cloning.h"
#include "tasks.h"

struct agent {
	struct tasks *tasks;
	const struct vmm_config *config; /* Its limits may change at any time. */
	uint32_t number; /* The guest's number in the session, or 0 if it has none. */
	bool is_ended;	 /* The session has been told that the guest has ended. */

	bool is_connected;
	bool reached;	  /* It has greeted us at least once. */
	bool keeps_holes; /* It said so in its greeting. */
	bool is_restored; /* The guest was restored, and is ready once the agent confirms that. */
	bool has_booted;  /* Any init has booted too. */
	struct error boot_complaint;
	struct error breach; /* How it has broken the protocol, until agent_check() has said so. */

	bool awaits_pong, awaits_sync;
	bool heartbeat_is_suspended; /* A save is pausing or occupying the guest. */
	uint64_t heard_ns; /* When it last answered or, while we await that, when we asked. */
	bool is_leaving;   /* It has been told to shut the guest down. */
	bool has_failed;   /* It is given no task, and what it says of one no longer counts. */

	uint64_t sent_pids;
	struct wire_limit_counters logged_counters;
	struct cloning cloning;

	struct agent_console {
		bool is_drained; /* The guest's end has closed, and all has been passed on. */
		bool has_lost_reader;
		struct error grow_failure, boot_failure,
			panic;		   /* What it has said of each, or "". */
		char last_lines[12 * KIB]; /* Escaped, each with its newline. */
	} console;
};

/* AGENT must be zero. */
void agent_init(struct agent *agent, struct tasks *tasks, const struct vmm_config *config);

/*
 * Introduces the guest to the session, which it starts if there is none. Takes CONSOLE: the guest's
 * socket, and the input and output of a guest with no agent. Each may be -1.
 */
int agent_begin(struct agent *agent, bool has_agent, int console[3], struct error *err);

/* For a guest that goes on from a checkpoint. CLONE is the record of one that is new, or NULL. */
void agent_restore(struct agent *agent, const struct record *clone);

/*
 * Tells the session, once, that the guest has ended. Returns true when the session has reported all
 * that the guest had said. If it KEEPS_TASKS, they go on in a guest that is restored later.
 */
bool agent_end(struct agent *agent, bool keeps_tasks);

/* Whether it takes holes and hard links in a copy. A guest that is booting has our own agent. */
static inline bool agent_keeps_holes(const struct agent *agent)
{
	return agent->reached ? agent->keeps_holes : !agent->is_restored;
}

void agent_suspend_heartbeat(struct agent *agent, bool is_suspended);

/* Has it write out what the guest's file systems hold. `awaits_sync` is set until it has. */
void agent_sync(struct agent *agent);

/* The guest has dialled the agent's port. Returns its end of a connection, or -1 to refuse. */
int agent_answer(struct agent *agent, uint32_t guest_port);

/* These take in what the session has reported. */
void agent_note_greeting(struct agent *agent, uint64_t abilities);
void agent_note_disconnection(struct agent *agent);
void agent_note_counters(struct agent *agent, struct wire_limit_counters counters);

void agent_watch(struct agent *agent, struct pollset *set);

/* Keeps the heartbeat. Fails if the agent has broken the protocol, or has been silent too long. */
int agent_check(struct agent *agent, struct error *err);

/* Sets `has_failed`. */
void agent_distrust(struct agent *agent);

/* The agent gets each of these before any later command. */
void agent_apply_pids(struct agent *agent);
void agent_set_network(struct agent *agent, struct iovec configuration);

/* Kills what a task that has finished has left running. */
void agent_purge(struct agent *agent, uint32_t task);

/* Its processes have GRACE_MS from SIGTERM to SIGKILL. */
void agent_shut_down(struct agent *agent, uint64_t grace_ms);
