/* Reports the progress of vmm-image to its client. */
#pragma once

#include "util.h"

/* Reports of one activity are limited to five a second. TOTAL_BYTES is 0 if it is not known. */
void progress_report(const char *activity, uint64_t done_bytes, uint64_t total_bytes);
