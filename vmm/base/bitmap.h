/* Long bitmaps that are mostly empty. A bitmap's address and size are multiples of 8 bytes. */
#pragma once

#include "util.h"

struct bitmap_run {
	uint64_t start, end;
};

/* Returns the index of the first bit in [FROM, END) that has VALUE, or END if none has. */
uint64_t bitmap_find(const uint8_t *bits, uint64_t from, uint64_t end, bool value);

/*
 * Advances RUN, which starts zeroed, to the next run of set bits below END. Returns false if there
 * is none. A whole GRANULE of bits counts as set if any of them is.
 */
bool bitmap_next_run(const uint8_t *bits, uint64_t end, uint64_t granule, struct bitmap_run *run);

/*
 * Both set in TO the bits that FROM has, and bitmap_move() also clears FROM. They write only to
 * words that change, so pages that are empty cost no memory.
 */
void bitmap_add(uint8_t *to, const uint8_t *from, size_t size);
void bitmap_move(uint8_t *to, uint8_t *from, size_t size);
