/* How long logs outlive their sandboxes. */
#pragma once

#include "clock.h"
#include "error.h"

#define RETENTION_DEFAULT_MS (MS_PER_S * 3600 * 24 * 30)

/*
 * Removes the logs of sandboxes that have been gone for KEEP_MS, and the cached digests that are
 * older than the default.
 */
int retention_apply(uint64_t keep_ms, struct error *err);
