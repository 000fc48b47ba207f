/* Writes the report, which is one self-contained HTML page. */
#pragma once

#include "error.h"

/*
 * FACTS is JSON. LOG and DIFF are files, which are read from their start and may hold anything.
 * DIFF may be -1. The descriptors stay the caller's. It takes constant memory.
 */
int page_write(int output, const char *facts, int log, int diff, struct error *err);
