#pragma once

#include "error.h"

/* FACTS is JSON. LOG and DIFF are files, and DIFF may be -1. */
int page_write(int output, const char *facts, int log, int diff, struct error *err);
