/*
 * The poll() of a simple event loop. On each turn, every subsystem adds the descriptors that it
 * waits for, each with a flag. After the wait, it acts on its flags. No callbacks run, so a
 * subsystem may close descriptors at any time, and a stale flag costs only an EAGAIN.
 */
#pragma once

#include <poll.h>

#include "util.h"

#define POLLSET_MAX 8192

struct pollset {
	size_t count;
	uint64_t deadline_ns;
	struct pollfd fds[POLLSET_MAX];
	bool *flags[POLLSET_MAX];
};

void pollset_clear(struct pollset *set);

/* *READY will say whether FD had one of EVENTS, or an error. An FD of -1 is never ready. */
void pollset_add(struct pollset *set, int fd, short events, bool *ready);

/* The wait will end no later than this. */
void pollset_add_deadline(struct pollset *set, uint64_t deadline_ns);

void pollset_wait(struct pollset *set);
