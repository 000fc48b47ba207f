#pragma once

#include "util.h"

/* Tells the caller, unless it has heard of the same activity just now. TOTAL may be 0. */
void progress_report(const char *activity, uint64_t done_bytes, uint64_t total_bytes);
