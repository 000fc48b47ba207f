/*
 * One command, copy or agent request in the guest. This file decides when it starts and ends, keeps
 * its time limit and settles its outcome. Its streams are in the session.
 */
#pragma once

#include "clock.h"
#include "events.h"
#include "session.h"
#include "task_spec.h"

/* The time that the agent has to kill a task and send the rest of its output. */
#define TASK_KILL_TIMEOUT_MS 5000

struct task {
	struct session *session;
	struct events *events;
	uint32_t id;
	char title[256];
	unsigned users; /* The clients and the job that point to it. */

	bool background, takes_input;
	bool ends_by_input; /* A copy in is killed only if the end of its input does not end it. */
	bool is_agent_request; /* The agent does the work itself, so the task is never saved. */
	bool is_endless;       /* A sleep ends it, and does not wait for it. */

	uint64_t output_limit, deadline_ns, kill_deadline_ns;
	uint64_t drain_deadline_ns; /* By then, the session must have closed its streams. */
	uint64_t started_at_ms, ended_at_ms;
	/* The guest's counters when it was sent. Once it has finished, by how much they grew. */
	struct wire_limit_counters counters;

	struct session_control control, sent_control;
	uint32_t reported;	  /* Every session_status_flag that the session has reported. */
	uint64_t stream_bytes[3]; /* What the session has counted. */

	/* In the order in which they come true. */
	bool held;	/* It must not be sent yet. */
	bool sent;	/* The agent may have heard of it. */
	bool running;	/* A background command's program has been loaded. */
	bool killed;	/* The agent is to kill it. */
	bool exited;	/* It has exited, or has been given up. */
	bool orphaned;	/* Its guest has gone. */
	bool finished;	/* All its output has been delivered, and its streams are closed. */
	bool forgotten; /* Its sandbox has stopped, so it is not kept. */
	struct outcome outcome;
};

/* Gives a task that has its session and its id to the session. Takes STDIO, which may be NULL. */
int task_open(struct task *task, const struct task_spec *spec, int stdio[3], struct error *err);

/* These convert between a task and its part of the saved task state. */
void task_save(const struct task *task, struct session_saved_task *saved);
void task_restore(struct task *task, const struct session_saved_task *saved);

/* Takes in what the session has reported. */
void task_update(struct task *task, const struct session_status *status);

void task_watch(const struct task *task, struct pollset *set);

/* Lets the agent have it, unless it is held or has ended. COUNTERS are the guest's. */
void task_send(struct task *task, struct wire_limit_counters counters);

/* Tells the session what has been decided about it. */
void task_flush(struct task *task);

/* Applies its time limits, and flushes it. Returns true if it has just finished. */
bool task_pump(struct task *task);

/* SIGNAL and RESIZE, as vmm.h describes them. */
void task_signal(struct task *task, int number);
void task_resize(struct task *task, uint16_t rows, uint16_t columns);

/* Ends all its processes. It finishes in bounded time, unless its output is not being read. */
void task_kill(struct task *task);

/* Kills it, and drops the output that has not been read. */
void task_abandon(struct task *task, const char *reason);

/* Ends it with this outcome, even if its output is not being read. A timeout is logged as one. */
void task_interrupt(struct task *task, struct outcome outcome);

/* Its guest has gone. Unless it had exited and all its output has come, this is its outcome. */
void task_orphan(struct task *task, const struct outcome *outcome);

/* The session has gone, with the task's streams. */
void task_lose_streams(struct task *task, const struct outcome *outcome);

/* Whether the agent has to know of it. */
static inline bool task_is_in_guest(const struct task *task)
{
	return task->sent && !task->orphaned && !task->finished;
}

/* It was to be killed, and the agent has had all its time for that. */
static inline bool task_is_given_up(const struct task *task)
{
	return task->killed && task->kill_deadline_ns == CLOCK_NEVER;
}

bool task_signal_is_fatal(int number);
