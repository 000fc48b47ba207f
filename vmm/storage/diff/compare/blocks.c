/*
 * Tracks which blocks may differ, and counts the changed ones that belong to no file or metadata.
 */
#include <string.h>

#include "bitmap.h"
#include "compare.h"
#include "pages.h"

#define STEP_BLOCKS (MIB / LAYER_BLOCK)

static struct bitmap_run blocks_of(const struct blocks *blocks, uint64_t offset, uint64_t size)
{
	uint64_t limit = blocks->count * LAYER_BLOCK, start = MIN(offset, limit);

	return (struct bitmap_run){ start / LAYER_BLOCK,
				    align_up(start + MIN(size, limit - start), LAYER_BLOCK) /
					    LAYER_BLOCK };
}

void blocks_find_written(struct comparer *comparer, const struct comparer_config *config)
{
	struct blocks *blocks = &comparer->blocks;

	blocks->count = MAX(config->sizes[BEFORE], config->sizes[AFTER]) / LAYER_BLOCK;
	size_t size = align_up(blocks->count / 8 + 1, LAYER_BLOCK);
	blocks->written = must_have(calloc(1, size));
	blocks->owned = must_have(calloc(1, size));
	if (!config->shares_image)
		memset(blocks->written, 0xff, size);
	FOR_EACH (side, comparer->sides)
		for (unsigned i = config->shared_layers; i < side->view.layer_count; i++)
			bitmap_add(blocks->written, side->view.layers[i].map,
				   layer_map_bytes(&side->view.layers[i]));
}

void blocks_mark_written(struct blocks *blocks, uint64_t offset, uint64_t size)
{
	for (struct bitmap_run run = blocks_of(blocks, offset, size); run.start < run.end;)
		bit_set(blocks->written, run.start++);
}

bool blocks_are_written(const struct blocks *blocks, uint64_t offset, uint64_t size)
{
	struct bitmap_run run = blocks_of(blocks, offset, size);

	return bitmap_find(blocks->written, run.start, run.end, true) < run.end;
}

uint64_t blocks_run(const struct blocks *blocks, uint64_t offset, uint64_t size)
{
	struct bitmap_run run = blocks_of(blocks, offset, size);
	uint64_t end = bitmap_find(blocks->written, run.start, run.end,
				   !bit_test(blocks->written, run.start));

	return MIN(end * LAYER_BLOCK - offset, size);
}

void blocks_claim(const struct side *side, uint64_t offset, uint64_t size)
{
	struct blocks *blocks = side->blocks;
	struct bitmap_run run = blocks_of(blocks, offset, size);

	while (side->is_after &&
	       (run.start = bitmap_find(blocks->written, run.start, run.end, true)) < run.end)
		bit_set(blocks->owned, run.start++);
}

/* Blocks past the end of a disk read as zeros. */
static bool read_step(const struct view *view, struct bitmap_run step, uint8_t *data)
{
	uint64_t offset = MIN(step.start * LAYER_BLOCK, view->size);
	uint64_t size = MIN(step.end * LAYER_BLOCK, view->size) - offset;

	memset(data + size, 0, (step.end - step.start) * LAYER_BLOCK - size);
	return view_read(view, offset, data, size) == 0;
}

static bool is_hole(const struct view *view, struct bitmap_run step)
{
	uint64_t offset = MIN(step.start * LAYER_BLOCK, view->size);

	return view_is_hole(view, offset, MIN(step.end * LAYER_BLOCK, view->size) - offset);
}

static void count_step(const struct comparer *comparer, struct bitmap_run step,
		       struct comparer_summary *summary)
{
	static _Alignas(uint64_t) uint8_t before[MIB], after[MIB];
	const struct side *sides = comparer->sides;

	if (is_hole(&sides[BEFORE].view, step) && is_hole(&sides[AFTER].view, step))
		return;
	if (!read_step(&sides[BEFORE].view, step, before) ||
	    !read_step(&sides[AFTER].view, step, after))
		send_failure("the host cannot read the disk");
	for (uint64_t block = step.start, at = 0; block < step.end; block++, at += LAYER_BLOCK) {
		if (memcmp(before + at, after + at, LAYER_BLOCK) == 0)
			continue;
		summary->changed_blocks++;
		summary->unowned_blocks +=
			!bit_test(comparer->blocks.owned, block) && !page_is_zero(after + at);
	}
}

void blocks_count(const struct comparer *comparer, struct comparer_summary *summary)
{
	summary->changed_blocks = summary->unowned_blocks = 0;
	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(comparer->blocks.written, comparer->blocks.count, 1, &run);)
		for (uint64_t start = run.start; start < run.end; start += STEP_BLOCKS)
			count_step(comparer,
				   (struct bitmap_run){ start, MIN(start + STEP_BLOCKS, run.end) },
				   summary);
}
