#include "bitmap.h"

#define WORD_BITS 64

uint64_t bitmap_find(const uint8_t *bits, uint64_t from, uint64_t end, bool value)
{
	const uint64_t *words = (const void *)bits;
	uint64_t flip = value ? 0 : UINT64_MAX;

	for (; from < end; from = align_down(from, WORD_BITS) + WORD_BITS) {
		uint64_t word = (words[from / WORD_BITS] ^ flip) >> from % WORD_BITS;

		if (word)
			return MIN(from + (uint64_t)__builtin_ctzll(word), end);
	}
	return end;
}

bool bitmap_next_run(const uint8_t *bits, uint64_t end, uint64_t granule, struct bitmap_run *run)
{
	uint64_t next = bitmap_find(bits, run->end, end, true);

	if (next == end)
		return false;
	run->start = align_down(next, granule);
	do {
		run->end = MIN(align_up(bitmap_find(bits, next, end, false), granule), end);
		next = bitmap_find(bits, run->end, MIN(run->end + granule, end), true);
	} while (next < MIN(run->end + granule, end));
	return true;
}

void bitmap_add(uint8_t *to, const uint8_t *from, size_t size)
{
	const uint64_t *source = (const void *)from;
	uint64_t *target = (void *)to;

	for (size_t i = 0; i < size / sizeof(*source); i++)
		if (source[i])
			target[i] |= source[i];
}

void bitmap_move(uint8_t *to, uint8_t *from, size_t size)
{
	uint64_t *source = (void *)from;

	bitmap_add(to, from, size);
	for (size_t i = 0; i < size / sizeof(*source); i++)
		if (source[i])
			source[i] = 0;
}
