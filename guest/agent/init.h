/* Starts the root's own init. It becomes the first process, and the agent may go on beside it. */
#pragma once

#include <sys/types.h>

#include "error.h"

/* Returns only if it has failed. */
int init_become(char **argv, struct error *err);

/* Returns in a new process, which is to go on as the agent. This one becomes the init. */
int init_start(char **argv, struct error *err);

bool init_is_running(void);

/* Starts a process that exits when the init has booted, and says on *COMPLAINT what went wrong. */
pid_t init_await(int *complaint);

void init_ask_to_power_off(void);

/*
 * A clone needs this, since journalctl does not show what is written under the old machine id and
 * boot id.
 */
void init_restart_journal(void);
