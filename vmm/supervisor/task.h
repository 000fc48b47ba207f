/* The command in the guest: our half of the agent's protocol. */
#pragma once

#include "stream.h"
#include "vmm.h"

struct task {
	struct link link;
	struct stream streams[WIRE_STREAM_COUNT];
	int signals; /* where WIRE_SIGNALS goes in */
	struct iovec fields;
	uint32_t terminal;

	/* Of this connection. */
	struct task_told {
		bool greeted, start, shutdown;
		uint32_t terminal;
	} told;

	bool reached; /* the agent has answered at least once */
	bool exited;
	int status;
	char reason[512]; /* why it never ran, in the guest's own words */
};

/* Checks the command, and takes STDIO. */
int task_open(struct task *task, const struct vmm_command *command, const int stdio[3],
	      struct error *err);

/* The guest has dialled the agent's port. Returns its end of a connection, or -1 to refuse. */
int task_answer(struct task *task, uint32_t guest_port);

void task_watch(struct task *task, struct pollset *set);

/* Fails if the agent breaks the protocol. */
int task_pump(struct task *task, struct error *err);

/* False if there is no command to take it. */
bool task_signal(struct task *task, uint8_t number);

/* Call it after every pump, until the guest is off. */
void task_shut_guest_down(struct task *task);

/* It has exited, and all its output has been delivered. */
bool task_is_finished(const struct task *task);

/* There is no connection, and no output left to deliver. */
bool task_is_drained(const struct task *task);
