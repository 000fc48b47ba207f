/* Stops every program in the guest but the agent, with the cgroup freezer. */
#pragma once

#include "util.h"

/* False if some program may still run. Either way, freezer_thaw() undoes it. */
bool freezer_freeze(void);
void freezer_thaw(void);

/* Such as "python3, sh (2)". It is empty if no program runs. */
void freezer_name_programs(char *text, size_t capacity);
