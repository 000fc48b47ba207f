/*
 * Tells the supervisor of each program that starts, as the kernel's audit system reports it. That
 * has the arguments even of one that has ended already. A kernel without it reports nothing.
 */
#pragma once

#include "link.h"

/* The task that a process belongs to. False if it has none, or has gone. */
typedef bool programs_owner_fn(void *context, pid_t pid, uint32_t *task);

/* It holds for processes that are made from now on. */
void programs_start(programs_owner_fn *owner, void *context);

void programs_watch(struct pollset *set);
void programs_pump(struct link *link);

/* The second is true once all that had started before the first has been told. */
uint64_t programs_mark(void);
bool programs_have_passed(uint64_t mark);

/* A program's path and arguments may have the value of a variable. */
void programs_erase_message(void);
