/* All the state of a session, and what it does in each turn of its event loop. */
#pragma once

#include "agent_io.h"
#include "attachment.h"
#include "console.h"

struct session_loop {
	struct task_table tasks;
	struct attachments attachments;
	struct agent_io agent;
	struct console console;
	bool is_paused;

	/* A guest that has been saved must be woken for new input, so the supervisor is told. */
	bool watches_input;
	uint64_t input_count;
};

/* LOOP must be zero. */
int session_loop_open(struct session_loop *loop, struct error *err);

/* Closes the FDS that it does not keep. If this fails, the session cannot go on. */
int session_loop_handle(struct session_loop *loop, const struct session_request *request,
			int fds[SESSION_MAX_FDS], struct error *err);

void session_loop_watch(struct session_loop *loop, struct pollset *set);
void session_loop_pump(struct session_loop *loop);
