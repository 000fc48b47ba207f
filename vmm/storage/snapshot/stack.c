#include "stack.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "bitmap.h"
#include "clock.h"
#include "fd.h"
#include "pages.h"

#define LEASE_TIMEOUT_MS 1000 /* for a monitor to close a layer that it has been told to */
#define RETRY_MS 2

struct stack {
	uint64_t blocks;
	unsigned count;
	struct layer layers[CHAIN_MAX];
	struct layer joined; /* only a map, of those that are wanted */
};

#define AUTO_CLOSE_STACK __attribute__((cleanup(close_stack)))

static void close_stack(struct stack *stack)
{
	for (struct layer *layer = stack->layers; layer < stack->layers + stack->count; layer++) {
		layer_close(layer);
		fd_close(&layer->fd);
	}
	layer_close(&stack->joined);
}

static int open_stack(struct stack *stack, const struct medium *medium, const struct chain *chain,
		      struct error *err)
{
	*stack = (struct stack){ .blocks = medium->size / LAYER_BLOCK };
	FOR_EACH_LINK (link, chain) {
		struct layer *layer = &stack->layers[stack->count++];

		layer->fd = chain_open(medium->directory, link, err);
		if (layer->fd < 0 || layer_reserve(layer, medium->size, err) < 0 ||
		    layer_load(layer, medium->parent, err) < 0)
			return -1;
	}
	return layer_reserve(&stack->joined, medium->size, err);
}

static void join(struct stack *stack, unsigned first)
{
	for (unsigned i = first; i < stack->count; i++)
		bitmap_add(stack->joined.map, stack->layers[i].map,
			   layer_map_bytes(&stack->joined));
}

/* A block that no layer has is only asked for in memory, where it is zero. */
static int pour_run(const struct stack *stack, struct bitmap_run run, struct sink *sink,
		    struct error *err)
{
	for (uint64_t at = run.start * LAYER_BLOCK, size; at < run.end * LAYER_BLOCK; at += size) {
		const struct layer *holder = NULL;

		size = MIN(run.end * LAYER_BLOCK - at, MIB);
		for (unsigned i = stack->count; i-- && !holder;) {
			size = layer_run(&stack->layers[i], at, size);
			holder = layer_has(&stack->layers[i], at) ? &stack->layers[i] : NULL;
		}
		if ((holder ? blocks_pour(holder, at, size, sink, err)
			    : sink->put(sink, at, NULL, size, err)) < 0)
			return -1;
	}
	return 0;
}

static int pour(const struct stack *stack, uint64_t granule, struct sink *sink, struct error *err)
{
	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(stack->joined.map, stack->blocks, granule, &run);)
		if (pour_run(stack, run, sink, err) < 0)
			return -1;
	return 0;
}

int stack_pour(const struct medium *medium, const struct chain *chain, struct sink *sink,
	       struct error *err)
{
	AUTO_CLOSE_STACK struct stack stack;

	if (open_stack(&stack, medium, chain, err) < 0)
		return -1;
	join(&stack, 0);
	return pour(&stack, 1, sink, err);
}

int stack_verify(const struct medium *medium, const struct chain *chain, struct error *err)
{
	AUTO_CLOSE_STACK struct stack stack;
	uint64_t checksum;

	if (open_stack(&stack, medium, chain, err) < 0)
		return -1;
	for (unsigned i = 0; i < chain->count; i++) {
		if (blocks_checksum(stack.layers[i].fd, &checksum, err) < 0)
			return fail_within(err, "the layer %s: ", chain->links[i].file);
		if (checksum != chain->links[i].checksum)
			return fail(err, "the layer %s of its %s is damaged: its checksum is wrong",
				    chain->links[i].file, medium->parent < 0 ? "memory" : "disk");
	}
	return 0;
}

static uint64_t count_runs(const struct stack *stack, const struct layer *layer, uint64_t granule)
{
	uint64_t count = 0;

	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(layer->map, stack->blocks, granule, &run);)
		count++;
	return count;
}

/* Above the lowest, each run of memory costs a mapping, so small gaps are filled from below. */
static int merge(struct stack *stack, const struct medium *medium, struct chain *chain,
		 unsigned kept, struct error *err)
{
	AUTO_CLOSE_DRAFT struct draft draft = DRAFT_NONE;
	uint64_t granule = 1;

	join(stack, kept);
	while (medium->parent < 0 && kept &&
	       count_runs(stack, &stack->joined, granule) > LAYER_MAX_RUNS / 2)
		granule *= 2;
	if (draft_open(&draft, medium, !kept, err) < 0 ||
	    pour(stack, granule, &draft.sink, err) < 0 || draft_seal(&draft, err) < 0)
		return -1;
	chain->links[kept] = draft.link;
	chain->count = kept + 1;
	return 0;
}

/* The kernel gives a read lease only on a file that nobody has open for writing. */
static bool has_no_writer(int fd)
{
	uint64_t deadline_ns = clock_after_ms(LEASE_TIMEOUT_MS);
	int result;

	while ((result = fcntl(fd, F_SETLEASE, F_RDLCK)) < 0 && errno == EAGAIN &&
	       clock_now_ns() < deadline_ns)
		poll(NULL, 0, RETRY_MS);
	return result == 0 && fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

int stack_seal(const struct medium *medium, struct chain *chain, struct error *err)
{
	AUTO_CLOSE_STACK struct stack stack = { 0 };

	FOR_EACH_LINK (link, chain) {
		if (link->bytes)
			continue;
		AUTO_CLOSE int fd = chain_open(medium->directory, link, err);
		if (fd < 0)
			return -1;
		if (!has_no_writer(fd))
			return open_stack(&stack, medium, chain, err) < 0
				       ? -1
				       : merge(&stack, medium, chain,
					       (unsigned)(link - chain->links), err);
		if (draft_seal_file(fd, link, err) < 0)
			return -1;
	}
	return 0;
}

/* The lowest layers stay as long as each is larger than all above it, so little is copied twice. */
static unsigned choose_kept(const struct stack *stack, unsigned most)
{
	uint64_t sizes[CHAIN_MAX] = { 0 }, above = 0;
	unsigned kept = 0;

	for (unsigned i = 0; i < stack->count; i++) {
		struct stat status = { 0 };

		fstat(stack->layers[i].fd, &status);
		above += sizes[i] = (uint64_t)status.st_blocks;
	}
	for (; kept + 2 < most && 2 * sizes[kept] > above; kept++)
		above -= sizes[kept];
	return kept;
}

int stack_shorten(const struct medium *medium, struct chain *chain, unsigned most,
		  struct error *err)
{
	AUTO_CLOSE_STACK struct stack stack;
	uint64_t runs = 0;

	if (open_stack(&stack, medium, chain, err) < 0)
		return -1;
	for (unsigned i = 1; medium->parent < 0 && i < stack.count; i++)
		runs += count_runs(&stack, &stack.layers[i], 1);
	if (runs > LAYER_MAX_RUNS)
		return merge(&stack, medium, chain, MIN(choose_kept(&stack, most), 1), err);
	return chain->count > most ? merge(&stack, medium, chain, choose_kept(&stack, most), err)
				   : 0;
}
