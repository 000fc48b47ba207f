/*
 * The saved task state: the part of a checkpoint that has the guest's commands with their streams,
 * and the names that it has looked up. It is written while the guest is paused. It fits that
 * guest's memory, since the agent's protocol lets either end be behind.
 */
#pragma once

#include "task_table.h"

/* Handles SESSION_SAVE: merges the supervisor's part, in the file GIVEN, with the streams. */
int saved_state_write(struct task_table *tasks, int given, int result, struct error *err);

/*
 * Handles SESSION_LOAD: reports the supervisor's part, and restores each task in the background.
 * TASKS must be empty. The file may come from a stranger.
 */
int saved_state_read(struct task_table *tasks, int file, size_t size, struct error *err);
