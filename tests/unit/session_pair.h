/*
 * A supervisor's tasks and their session, in one process. Requests pass through a real socket, and
 * each event goes straight to the supervisor's reader, which must accept it.
 */
#pragma once

#include "session_loop.h"
#include "session_reader.h"

extern struct session_pair {
	struct sandbox sandbox;
	struct guest guest;
	struct session_loop session;
	int requests; /* The session's end of the socket. */
	int console;  /* The guest's end. */
} pair;

/* Gives the sandbox a new session, and a guest that has not dialled yet. It must have no tasks. */
void pair_begin(void);

/* One turn of each side. Fails as agent_check() does. */
int pair_turn(uint64_t deadline_ns, struct error *err);

/* Drops any connection, and returns the guest's end of a new one. */
int pair_dial(void);

/* Returns a file with the saved task state. */
int pair_save(struct error *err);

/* Drops the tasks, and loads these in a new session. */
int pair_load(struct iovec saved, struct error *err);
