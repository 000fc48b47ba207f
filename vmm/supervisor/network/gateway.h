/* The two jailed halves of a gateway, seen from outside. Nothing here waits for either. */
#pragma once

#include <sys/queue.h>

#include "gateway_protocol.h"
#include "pollset.h"

struct half {
	const char *program;
	struct jail_process process;
	int listener; /* for forbidden system calls */
	bool is_jailed, is_gone, has_message, has_violation, is_jammed;
	bool was_caught;	       /* at a forbidden call, in the last half_receive() */
	char refused[JAIL_CALL_BYTES]; /* the harmless call that it has told of then, or "" */
	unsigned refusals;
	size_t letter_count;
	STAILQ_HEAD(, letter) letters; /* that its socket has had no room for */
};

void half_init(struct half *half, const char *program);

/* FD, which may be -1, goes with the first message. */
int half_start(struct half *half, bool strict, int fd, struct error *err);

/* Takes the descriptors, which may be -1. */
void half_send(struct half *half, struct gateway_message message, int first, int second);

void half_watch(struct half *half, struct pollset *set);

/* 1 with a message, 0 if there is none just now, or -1 if it has gone or has broken the rules. */
int half_receive(struct half *half, struct gateway_message *message, struct error *err);

/* Kills it, if it runs. It may then be started again. */
void half_end(struct half *half);
