/* Zeroed memory that costs nothing until it is touched. */
#pragma once

#include <sys/mman.h>

#include "error.h"

#define PAGE_BYTES 4096
#define HUGE_PAGE_BYTES (2 * MIB)

/* Returns NULL on failure. The pages are freed with munmap(). */
static inline void *pages_reserve(size_t size, struct error *err)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED) {
		error_set(err, errno, "cannot reserve %zu bytes of memory", size);
		return NULL;
	}
	/* Where huge pages are the default, the first touch would cost 2 MiB. */
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

/* Gives the whole pages of a range back to the host. They read as zero afterwards. */
static inline void pages_release(void *start, size_t size)
{
	size_t skip = align_up((uintptr_t)start, PAGE_BYTES) - (uintptr_t)start;

	if (size >= skip + PAGE_BYTES)
		madvise((uint8_t *)start + skip, align_down(size - skip, PAGE_BYTES),
			MADV_DONTNEED);
}

static inline bool page_is_zero(const void *page)
{
	const uint64_t *word = page, *end = word + PAGE_BYTES / sizeof(*word);

	for (; word < end; word += 8)
		if (word[0] | word[1] | word[2] | word[3] | word[4] | word[5] | word[6] | word[7])
			return false;
	return true;
}
