/* Makes an entry of the kernel cache (guest/kernel_cache.h), in a process that has no sandbox. */
#pragma once

#include "supervisor_protocol.h"

int cache_kernel(const struct cache_kernel_request *request, struct error *err);
