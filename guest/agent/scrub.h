/*
 * Erases what finished processes have left in memory that is no longer in use, so that a snapshot
 * does not hold it. Whole free pages are only listed: to write to them would make the host allocate
 * all of the guest's memory. The host saves those as zeros.
 */
#pragma once

#include <sys/types.h>

#include "util.h"

#define SCRUB_BITMAP_BYTES 4096

/* Erases the agent's registers and stack, and the kernel's caches of free objects and pages. */
void scrub_caches(void);

/*
 * Sets a bit for each physical page that is free, from page 8 * OFFSET on. Returns how many pages
 * it has looked at, which is 0 past the end of memory, or -1.
 */
ssize_t scrub_find_free_pages(uint64_t offset, uint8_t bitmap[SCRUB_BITMAP_BYTES]);
