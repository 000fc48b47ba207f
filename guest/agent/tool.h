/* Programs of the root's that the agent runs for itself. */
#pragma once

#include "util.h"

bool tool_exists(const char *name);

/*
 * Returns its exit status, or -1 if it cannot be run. OUTPUT gets the start of what it has printed,
 * as one line. It waits, so it is not for the process that has the event loop.
 */
int tool_run(const char *const *words, char *output, size_t capacity);
