/*
 * What a supervisor knows of a guest, and the next one must: its commands with their streams, and
 * the names that it has looked up. Taken while the guest is paused, it fits that guest's memory,
 * since the agent's protocol lets either end be behind.
 */
#pragma once

#include "names.h"
#include "tasks.h"

/* Returns a file. It has no copies, and no command that the guest has not been sent. */
int ledger_save(struct tasks *tasks, const struct names *names, struct error *err);

/* TASKS is empty, and all come back in the background. NAMES is filled only if it is empty. */
int ledger_load(struct iovec ledger, struct tasks *tasks, struct names *names, struct error *err);
