/* What a container's process has beside its user. vmm.h has the forms. */
#pragma once

#include <sys/types.h>

#include "error.h"
#include "wire.h"

/* As cgroup_fork(), into the PID namespace that START asks for. */
pid_t attributes_fork(const struct wire_frame *start);

/* Whether its signals are for it alone, and not for its group. */
bool attributes_make_first(const struct wire_frame *start);

/* In the child: the first before it becomes its user, and the second after. */
void attributes_prepare(const struct wire_frame *start);
int attributes_apply(const struct wire_frame *start, struct error *err);
