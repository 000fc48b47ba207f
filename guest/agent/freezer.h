/* Stops every program in the guest but the agent, with the cgroup freezer. */
#pragma once

#include "util.h"

/* False if some program may still run. Either way, freezer_thaw() undoes it. */
bool freezer_freeze(void);
void freezer_thaw(void);

/* Lists the running programs, as in "python3, sh (2)". The text is empty if there are none. */
void freezer_name_programs(char *text, size_t capacity);
