/*
 * The output pipes of commands that have ended. What a command has left running may still write to
 * them, and would die of SIGPIPE if nobody read. All that comes is thrown away.
 */
#pragma once

#include "pollset.h"

/* Takes FD, which must not block and may be -1. If there are too many, it is closed. */
void drain_add(int fd);

void drain_watch(struct pollset *set);
void drain_pump(void);
