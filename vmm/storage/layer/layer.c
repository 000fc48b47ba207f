#include "layer.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "pages.h"

#define BITS_PER_BLOCK (LAYER_BLOCK * 8)

static int describe_parent(int parent, struct layer_header *header, struct error *err)
{
	struct stat status = { 0 };
	off_t size = parent < 0 ? 0 : lseek(parent, 0, SEEK_END);

	if (size < 0 || (parent >= 0 && fstat(parent, &status) < 0))
		return fail_errno(err, "cannot examine the layer's parent");
	*header = (struct layer_header){
		.version = LAYER_VERSION,
		.block_bytes = LAYER_BLOCK,
		.parent_bytes = (uint64_t)size,
		.parent_modified_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_S +
				      (uint64_t)status.st_mtim.tv_nsec,
	};
	memcpy(header->magic, LAYER_MAGIC, sizeof(header->magic));
	return 0;
}

bool layer_matches_parent(const struct layer_header *header, int parent)
{
	struct layer_header now;
	struct error ignored;

	return describe_parent(parent, &now, &ignored) == 0 &&
	       now.parent_bytes == header->parent_bytes &&
	       now.parent_modified_ns == header->parent_modified_ns;
}

static uint64_t count_map_blocks(uint64_t disk_bytes)
{
	return disk_bytes / (LAYER_BLOCK * BITS_PER_BLOCK) + 1;
}

static uint64_t find_data(const struct layer_header *header)
{
	return (1 + count_map_blocks(MAX(header->parent_bytes, LAYER_MAX_GROWTH))) * LAYER_BLOCK;
}

int layer_create(int fd, int parent, struct error *err)
{
	struct layer_header header;

	if (describe_parent(parent, &header, err) < 0)
		return -1;
	uint64_t size = find_data(&header) + align_up(header.parent_bytes, LAYER_BLOCK);
	if (fd_write_all(fd, &header, sizeof(header)) < 0 || ftruncate(fd, (off_t)size) < 0)
		return fail_errno(err, "cannot make a copy-on-write layer");
	return 0;
}

/* The map is mostly holes, and reading those would cost memory. */
static int read_map(struct layer *layer, struct error *err)
{
	for (off_t at = LAYER_BLOCK;; at += (off_t)LAYER_BLOCK) {
		at = lseek(layer->fd, at, SEEK_DATA);
		if (at < 0 ? errno == ENXIO : (uint64_t)at >= LAYER_BLOCK + layer_map_bytes(layer))
			return 0;
		at -= MAX(at, 0) % (off_t)LAYER_BLOCK;
		if (at < 0 || fd_read_at(layer->fd, layer->map + at - LAYER_BLOCK, LAYER_BLOCK,
					 (uint64_t)at) < 0)
			return fail_errno(err, "cannot read the layer's map");
	}
}

/* Returns the size of the largest disk that the file can hold. */
static off_t examine(int fd, int parent, struct layer_header *expected, struct error *err)
{
	struct layer_header header = { 0 };

	if (describe_parent(parent, expected, err) < 0)
		return -1;
	if (fd_read_at(fd, &header, sizeof(header), 0) < 0)
		return fail_errno(err, "cannot read the layer");
	if (memcmp(header.magic, expected->magic, sizeof(header.magic)) != 0)
		return fail(err, "the file is not a copy-on-write layer");
	if (header.version != LAYER_VERSION || header.block_bytes != LAYER_BLOCK)
		return fail(err, "the layer has format %u, and this vmm reads format %d",
			    header.version, LAYER_VERSION);
	if (header.parent_bytes != expected->parent_bytes)
		return fail(err, "the image under the layer has changed its size");
	off_t capacity = lseek(fd, 0, SEEK_END) - (off_t)find_data(&header);
	return capacity < (off_t)header.parent_bytes ? fail(err, "the layer is truncated")
						     : capacity;
}

int layer_grow(int fd, int parent, uint64_t size, struct error *err)
{
	struct layer_header header;
	off_t capacity = examine(fd, parent, &header, err);

	if (capacity < 0)
		return -1;
	if (size > (uint64_t)capacity &&
	    ftruncate(fd, (off_t)(find_data(&header) + align_up(size, LAYER_BLOCK))) < 0)
		return fail_errno(err, "cannot make the layer larger");
	return 0;
}

static size_t count_reserved_bytes(const struct layer *layer)
{
	return layer_map_bytes(layer) + layer->map_blocks / 8 + 1;
}

int layer_reserve(struct layer *layer, uint64_t size, struct error *err)
{
	layer->map_blocks = count_map_blocks(size);
	layer->map = pages_reserve(count_reserved_bytes(layer), err);
	if (!layer->map)
		return -1;
	layer->unsaved = layer->map + layer_map_bytes(layer);
	return 0;
}

int layer_open(struct layer *layer, int fd, int parent, uint64_t size, struct error *err)
{
	struct layer_header header;
	off_t capacity = examine(fd, parent, &header, err);

	if (capacity < 0)
		return -1;
	if (size > (uint64_t)capacity)
		return fail(err, "the layer is truncated");
	*layer = (struct layer){ .fd = fd, .data_offset = find_data(&header) };
	return layer_reserve(layer, size, err) < 0 ? -1 : read_map(layer, err);
}

void layer_close(struct layer *layer)
{
	if (layer->map)
		munmap(layer->map, count_reserved_bytes(layer));
	layer->map = NULL;
}

int layer_load(struct layer *layer, int parent, struct error *err)
{
	struct layer_header header;

	if (examine(layer->fd, parent, &header, err) < 0)
		return -1;
	layer->data_offset = find_data(&header);
	return read_map(layer, err);
}

uint64_t layer_run(const struct layer *layer, uint64_t offset, uint64_t size)
{
	uint64_t end = align_down(offset, LAYER_BLOCK) + LAYER_BLOCK;

	while (end < offset + size && layer_has(layer, end) == layer_has(layer, offset))
		end += LAYER_BLOCK;
	return MIN(end - offset, size);
}

void layer_mark(struct layer *layer, uint64_t offset, uint64_t size)
{
	for (uint64_t block = offset / LAYER_BLOCK; block * LAYER_BLOCK < offset + size; block++) {
		if (layer->changed)
			bit_set(layer->changed, block);
		if (bit_test(layer->map, block))
			continue;
		bit_set(layer->map, block);
		bit_set(layer->unsaved, block / BITS_PER_BLOCK);
	}
}
