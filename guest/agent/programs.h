/*
 * Tells the supervisor of each program that starts. Our kernels report those themselves
 * (../kernel/exec_log.c), and others through Linux's audit system, if they have it.
 */
#pragma once

#include "link.h"

/* The task whose first process this is. False if there is none. */
typedef bool programs_owner_fn(void *context, pid_t pid, uint32_t *task);

/* Starts the reports, unless the kernel's command line says audit=0. */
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
