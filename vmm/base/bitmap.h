/* Long bitmaps that are mostly empty. Each is aligned to 8 bytes, and a multiple of that long. */
#pragma once

#include "util.h"

struct bitmap_run {
	uint64_t start, end;
};

/* The first bit in [FROM, END) that has VALUE, or END. */
uint64_t bitmap_find(const uint8_t *bits, uint64_t from, uint64_t end, bool value);

/*
 * Moves RUN, which starts as zero, to the next one of set bits below END; false if there is none.
 * A whole GRANULE of bits counts as set if any of them is.
 */
bool bitmap_next_run(const uint8_t *bits, uint64_t end, uint64_t granule, struct bitmap_run *run);

/* Both add FROM's bits to TO. They write to no word in vain, so empty pages stay free. */
void bitmap_add(uint8_t *to, const uint8_t *from, size_t size);
void bitmap_move(uint8_t *to, uint8_t *from, size_t size);
