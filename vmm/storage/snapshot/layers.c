#include "layers.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "bitmap.h"
#include "clock.h"
#include "fd.h"
#include "pages.h"

/* How long a monitor may take to close a layer once it has been asked to. */
#define LEASE_TIMEOUT_MS 1000
#define RETRY_MS 2

struct layers {
	uint64_t blocks;
	unsigned count;
	struct layer items[CHAIN_MAX];
	struct layer joined; /* It has only a map: the union of the wanted layers' maps. */
};

#define AUTO_CLOSE_LAYERS __attribute__((cleanup(close_layers)))

static void close_layers(struct layers *layers)
{
	for (struct layer *layer = layers->items; layer < layers->items + layers->count; layer++) {
		layer_close(layer);
		fd_close(&layer->fd);
	}
	layer_close(&layers->joined);
}

static int open_layers(struct layers *layers, const struct backing *backing,
		       const struct chain *chain, struct error *err)
{
	*layers = (struct layers){ .blocks = backing->size / LAYER_BLOCK };
	FOR_EACH_LINK (link, chain) {
		struct layer *layer = &layers->items[layers->count++];

		layer->fd = chain_open(backing->directory, link, err);
		if (layer->fd < 0 || layer_reserve(layer, backing->size, err) < 0 ||
		    layer_load(layer, backing->parent, err) < 0)
			return -1;
	}
	return layer_reserve(&layers->joined, backing->size, err);
}

static void join(struct layers *layers, unsigned first)
{
	for (unsigned i = first; i < layers->count; i++)
		bitmap_add(layers->joined.map, layers->items[i].map,
			   layer_map_bytes(&layers->joined));
}

/* Only memory is asked for a block that no layer has, and there it is zero. */
static int copy_run(const struct layers *layers, struct bitmap_run run, struct sink *sink,
		    struct error *err)
{
	for (uint64_t at = run.start * LAYER_BLOCK, size; at < run.end * LAYER_BLOCK; at += size) {
		const struct layer *holder = NULL;

		size = MIN(run.end * LAYER_BLOCK - at, MIB);
		for (unsigned i = layers->count; i-- && !holder;) {
			size = layer_run(&layers->items[i], at, size);
			holder = layer_has(&layers->items[i], at) ? &layers->items[i] : NULL;
		}
		if ((holder ? blocks_copy(holder, at, size, sink, err)
			    : sink->put(sink, at, NULL, size, err)) < 0)
			return -1;
	}
	return 0;
}

static int pour(const struct layers *layers, uint64_t granule, struct sink *sink, struct error *err)
{
	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(layers->joined.map, layers->blocks, granule, &run);)
		if (copy_run(layers, run, sink, err) < 0)
			return -1;
	return 0;
}

int layers_copy(const struct backing *backing, const struct chain *chain, struct sink *sink,
		struct error *err)
{
	AUTO_CLOSE_LAYERS struct layers layers;

	if (open_layers(&layers, backing, chain, err) < 0)
		return -1;
	join(&layers, 0);
	return pour(&layers, 1, sink, err);
}

struct changes {
	struct sink sink;
	struct layers layers;
	struct draft *draft;
};

/* BLOCK is NULL for zeros. A block that cannot be read counts as changed. */
static bool has_changed(const struct changes *changes, uint64_t offset, const uint8_t *block)
{
	const struct layer *layer = changes->layers.items + changes->layers.count;
	_Alignas(uint64_t) uint8_t old[LAYER_BLOCK];

	if (layer_has(&changes->draft->layer, offset))
		return true;
	do
		if (layer == changes->layers.items)
			return block && !page_is_zero(block);
	while (!layer_has(--layer, offset));
	if (fd_read_at(layer->fd, old, sizeof(old), layer->data_offset + offset) != sizeof(old))
		return true;
	return block ? memcmp(block, old, sizeof(old)) != 0 : !page_is_zero(old);
}

static int put_changes(struct sink *sink, uint64_t offset, const void *data, size_t size,
		       struct error *err)
{
	const struct changes *changes = CONTAINER_OF(sink, struct changes, sink);
	struct sink *draft = &changes->draft->sink;
	const uint8_t *bytes = data;

	for (size_t start = 0, end; start < size; start = end + LAYER_BLOCK) {
		for (end = start;
		     end < size && has_changed(changes, offset + end, bytes ? bytes + end : NULL);)
			end += LAYER_BLOCK;
		if (end > start && draft->put(draft, offset + start, bytes ? bytes + start : NULL,
					      end - start, err) < 0)
			return -1;
	}
	return 0;
}

struct sink *layers_drop_unchanged(const struct backing *backing, const struct chain *chain,
				   struct draft *draft, struct error *err)
{
	static struct changes changes = { .sink = { put_changes } };

	changes.draft = draft;
	return open_layers(&changes.layers, backing, chain, err) < 0 ? NULL : &changes.sink;
}

int layers_verify(const struct backing *backing, const struct chain *chain, struct error *err)
{
	AUTO_CLOSE_LAYERS struct layers layers;
	uint64_t checksum;

	if (open_layers(&layers, backing, chain, err) < 0)
		return -1;
	for (unsigned i = 0; i < chain->count; i++) {
		if (blocks_checksum(layers.items[i].fd, &checksum, err) < 0)
			return fail_within(err, "the layer %s: ", chain->links[i].file);
		if (checksum != chain->links[i].checksum)
			return fail(err, "the layer %s of its %s is damaged: its checksum is wrong",
				    chain->links[i].file, backing->parent < 0 ? "memory" : "disk");
	}
	return 0;
}

static uint64_t count_runs(const struct layers *layers, const struct layer *layer, uint64_t granule)
{
	uint64_t count = 0;

	for (struct bitmap_run run = { 0 };
	     bitmap_next_run(layer->map, layers->blocks, granule, &run);)
		count++;
	return count;
}

/* Above the lowest, each run of memory costs a mapping, so small gaps are filled from below. */
static int merge(struct layers *layers, const struct backing *backing, struct chain *chain,
		 unsigned kept, struct error *err)
{
	AUTO_CLOSE_DRAFT struct draft draft = DRAFT_NONE;
	uint64_t granule = 1;

	join(layers, kept);
	while (backing->parent < 0 && kept &&
	       count_runs(layers, &layers->joined, granule) > LAYER_MAX_RUNS / 2)
		granule *= 2;
	if (draft_open(&draft, backing, !kept, err) < 0 ||
	    pour(layers, granule, &draft.sink, err) < 0 || draft_seal(&draft, err) < 0)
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

int layers_seal(const struct backing *backing, struct chain *chain, struct error *err)
{
	AUTO_CLOSE_LAYERS struct layers layers = { 0 };

	FOR_EACH_LINK (link, chain) {
		if (link->bytes)
			continue;
		AUTO_CLOSE int fd = chain_open(backing->directory, link, err);
		if (fd < 0)
			return -1;
		if (!has_no_writer(fd))
			return open_layers(&layers, backing, chain, err) < 0
				       ? -1
				       : merge(&layers, backing, chain,
					       (unsigned)(link - chain->links), err);
		if (draft_seal_file(fd, link, err) < 0)
			return -1;
	}
	return 0;
}

/* The lowest layers stay as long as each is larger than all above it, so little is copied twice. */
static unsigned choose_kept(const struct layers *layers, unsigned most)
{
	uint64_t sizes[CHAIN_MAX] = { 0 }, above = 0;
	unsigned kept = 0;

	for (unsigned i = 0; i < layers->count; i++) {
		struct stat status = { 0 };

		fstat(layers->items[i].fd, &status);
		above += sizes[i] = (uint64_t)status.st_blocks;
	}
	for (; kept + 2 < most && 2 * sizes[kept] > above; kept++)
		above -= sizes[kept];
	return kept;
}

int layers_shorten(const struct backing *backing, struct chain *chain, unsigned most,
		   struct error *err)
{
	AUTO_CLOSE_LAYERS struct layers layers;
	uint64_t runs = 0;

	if (open_layers(&layers, backing, chain, err) < 0)
		return -1;
	for (unsigned i = 1; backing->parent < 0 && i < layers.count; i++)
		runs += count_runs(&layers, &layers.items[i], 1);
	if (runs > LAYER_MAX_RUNS)
		return merge(&layers, backing, chain, MIN(choose_kept(&layers, most), 1), err);
	return chain->count > most ? merge(&layers, backing, chain, choose_kept(&layers, most), err)
				   : 0;
}
