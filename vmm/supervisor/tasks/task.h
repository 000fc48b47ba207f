/* One command, copy or errand in the guest: our half of it in the agent's protocol. */
#pragma once

#include "backlog.h"
#include "bundle.h"
#include "clock.h"
#include "events.h"
#include "outcome.h"
#include "task_spec.h"
#include "transcript.h"

/* For the agent to say that it has killed, and send the rest. */
#define TASK_KILL_TIMEOUT_MS 5000

struct task {
	uint32_t id;
	char title[256];
	struct iovec fields;
	uint32_t terminal;
	struct events *events;
	unsigned users; /* who point to it */

	struct bundle bundle;
	bool background;
	bool ends_by_input; /* A copy in is killed only if the end of its input does not end it. */
	bool is_copy;	    /* or an errand: the agent's own work, which no clone goes on with */
	bool is_endless;    /* an errand that sleep does not wait for */
	struct backlog backlogs[2]; /* of a background command's two outputs */
	struct transcript transcripts[2];
	int input; /* where its input goes in, or -1 */
	bool takes_input;

	uint64_t output_limit, deadline_ns, kill_deadline_ns;
	uint64_t started_at_ms, ended_at_ms;
	struct wire_strain strain; /* the guest's when it was sent; once finished, what was added */

	/* In the order in which they come true. */
	bool held;	/* not yet to be sent */
	bool sent;	/* the agent may have heard of it */
	bool running;	/* a background command's program has been loaded */
	bool doomed;	/* the agent is to kill it */
	bool exited;	/* or has been given up on */
	bool orphaned;	/* its guest has gone */
	bool finished;	/* all its output has been delivered, and its streams are closed */
	bool forgotten; /* its sandbox has stopped, so it is not kept */
	struct outcome outcome;

	/* On this connection. */
	struct task_told {
		bool start, kill;
		uint32_t terminal;
	} told;
};

/* Takes SPEC's fields, and STDIO unless it is in the background. Close it even after a failure. */
int task_open(struct task *task, uint32_t id, struct task_spec *spec, int stdio[3],
	      struct error *err);
void task_close(struct task *task);

/* For a task that is zero but for its id, its terminal and whether it takes input. */
int task_reopen_in_background(struct task *task, struct error *err);
void task_close_streams(struct task *task);

void task_watch(struct task *task, struct pollset *set);

/* Fails if the agent has broken the protocol. */
int task_accept(struct task *task, const struct wire_frame *frame, struct error *err);

/* Tells the agent what it does not know yet. */
void task_speak(struct task *task, struct link *link, struct wire_strain strain);

/* Moves its streams and applies its limits. LINK may be down. True when it has just finished. */
bool task_pump(struct task *task, struct link *link);

/* Logs all that its transcripts hold. */
void task_flush_transcripts(struct task *task);

/* The link has a new connection. */
void task_resume(struct task *task);

/* SIGNAL and RESIZE, as vmm.h describes them. */
void task_signal(struct task *task, int number);
void task_resize(struct task *task, uint16_t rows, uint16_t columns);

/* Of a background command, once it has read what it was given. */
void task_end_input(struct task *task);

/* Ends all its processes. It finishes in bounded time, unless its output is not being read. */
void task_kill(struct task *task);

/* Likewise, and drops what has not been read. */
void task_abandon(struct task *task, const char *reason);

/* Ends it with this outcome, even if its output is not being read. A timeout is logged as one. */
void task_interrupt(struct task *task, struct outcome outcome);

/* Its guest has gone. Unless it had exited and all its output has come, this is its outcome. */
void task_orphan(struct task *task, const struct outcome *outcome);

/* Whether the agent has to know of it. */
static inline bool task_is_in_guest(const struct task *task)
{
	return task->sent && !task->orphaned && !task->finished;
}

/* It was to be killed, and the agent has had all its time for that. */
static inline bool task_is_given_up(const struct task *task)
{
	return task->doomed && task->kill_deadline_ns == CLOCK_NEVER;
}

bool task_signal_is_fatal(int number);
