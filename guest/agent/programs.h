/*
 * Tells the supervisor of each program that starts, as the kernel's audit system reports it. That
 * has the arguments even of one that has ended already. A kernel without it reports nothing.
 */
#pragma once

#include "link.h"

/* The task that a process belongs to. False if it has none, or has gone. */
typedef bool programs_owner_fn(void *context, pid_t pid, uint32_t *task);

/* Starts the reports, for processes that are made from now on. */
void programs_start(programs_owner_fn *owner, void *context);

void programs_watch(struct pollset *set);
void programs_pump(struct link *link);

/* The second returns true once every program that started before the mark has been reported. */
uint64_t programs_mark(void);
bool programs_have_passed(uint64_t mark);

/*
 * Erases the last message, since a program's path and arguments may hold the value of a variable.
 */
void programs_erase_message(void);
