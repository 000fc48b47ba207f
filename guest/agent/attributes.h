/*
 * The attributes of a container's process: capabilities, limits, groups and PID namespace. vmm.h
 * has their syntax.
 */
#pragma once

#include <sys/types.h>

#include "error.h"
#include "wire.h"

/* As cgroup_fork(), into the PID namespace that START asks for. */
pid_t attributes_fork(const struct wire_frame *start);

/*
 * Whether it is the first process of a PID namespace. Its signals then go to it alone, and not to
 * its group.
 */
bool attributes_make_first(const struct wire_frame *start);

/* The child calls the first before it changes its user, and the second after. */
void attributes_prepare(const struct wire_frame *start);
int attributes_apply(const struct wire_frame *start, struct error *err);
