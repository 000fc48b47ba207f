/* The streams of one task, and the frames that start and kill it. The supervisor decides when. */
#pragma once

#include "backlog.h"
#include "stream_set.h"
#include "transcript.h"

struct task_io {
	uint32_t id;
	struct session_task spec;
	void *start; /* The payload of its START frame, of spec.start_bytes. */

	struct stream_set streams;
	struct backlog backlogs[2]; /* of a background command's two outputs */
	struct transcript transcripts[2];
	int input; /* The pipe into which attachments feed a background command, or -1. */

	struct session_control control;
	struct session_status status;
	uint32_t reported_flags;

	/* What the agent has been sent on this connection. */
	struct task_io_sent {
		bool start, kill;
		uint32_t terminal;
	} sent;
};

/* Takes STDIO unless it is in the background. Close it even after a failure. */
int task_io_open(struct task_io *task, uint32_t id, const struct session_task *spec, int stdio[3],
		 struct error *err);
void task_io_close(struct task_io *task);

/* Closes all but its backlogs. */
void task_io_finish(struct task_io *task);

/* Adds the flags to those that it has. */
void task_io_control(struct task_io *task, struct session_control control);

void task_io_signal(struct task_io *task, uint8_t number);

/* Ends a background command's input, once it has read what it was given. */
void task_io_end_input(struct task_io *task);

void task_io_watch(struct task_io *task, struct pollset *set);

/* Fails if the agent has broken the protocol. */
int task_io_accept(struct task_io *task, const struct wire_frame *frame, struct error *err);

/* Sends the agent what it does not know yet. */
void task_io_flush(struct task_io *task, struct link *link);

/* Moves its streams, and reports its status. LINK may be down. True if it has just finished. */
bool task_io_pump(struct task_io *task, struct link *link);

/* Reports what is due, or all that they hold if this IS_LAST. */
void task_io_flush_transcripts(struct task_io *task, bool is_last);

/* The link has a new connection. */
void task_io_resume(struct task_io *task);

static inline bool task_io_is_finished(const struct task_io *task)
{
	return task->status.flags & STATUS_TASK_DRAINED;
}

/* Whether the agent has to know of it. */
static inline bool task_io_is_in_guest(const struct task_io *task)
{
	return (task->control.flags & (CONTROL_TASK_START | CONTROL_TASK_ORPHAN)) ==
		       CONTROL_TASK_START &&
	       !task_io_is_finished(task);
}
