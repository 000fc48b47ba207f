#include "blocks.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "bitmap.h"
#include "fd.h"
#include "pages.h"

#define GRANULE_BLOCKS 256 /* a small gap costs less to read than to skip */

int blocks_copy(const struct layer *layer, uint64_t offset, size_t size, struct sink *sink,
		struct error *err)
{
	static _Alignas(uint64_t) uint8_t data[MIB];
	uint64_t at = layer->data_offset + offset;
	/* A guest that has trimmed its disk has a hole for all its free space. */
	off_t next = size < sizeof(data) ? 0 : lseek(layer->fd, (off_t)at, SEEK_DATA);

	if (next < 0 ? errno == ENXIO : (uint64_t)next >= at + size)
		return sink->put(sink, offset, NULL, size, err);
	ssize_t count = fd_read_at(layer->fd, data, size, at);
	if (count < 0)
		return fail_errno(err, "cannot read a layer");
	memset(data + count, 0, size - (size_t)count);
	for (size_t start = 0, end; start < size; start = end) {
		bool is_zero = page_is_zero(data + start);

		for (end = start + PAGE_BYTES; end < size && page_is_zero(data + end) == is_zero;)
			end += PAGE_BYTES;
		if (sink->put(sink, offset + start, is_zero ? NULL : data + start, end - start,
			      err) < 0)
			return -1;
	}
	return 0;
}

typedef void visit_fn(void *context, uint64_t offset, const uint8_t *block);

/* From AT up to SIZE, or to the end of that block. A block device cannot say where its data is. */
static int visit_blocks(int fd, uint64_t at, off_t size, visit_fn *visit, void *context,
			struct error *err)
{
	static _Alignas(uint64_t) uint8_t buffer[128 * KIB];

	while (size >= 0 && at < (uint64_t)size) {
		off_t start = lseek(fd, (off_t)at, SEEK_DATA);

		if (start < 0 && errno == ENXIO)
			break;
		off_t end = start < 0 ? size : lseek(fd, start, SEEK_HOLE);
		at = start < 0 ? at : align_down((uint64_t)start, PAGE_BYTES);
		for (uint64_t stop = align_up((uint64_t)MIN(end, size), PAGE_BYTES); at < stop;) {
			size_t wanted = MIN(stop - at, sizeof(buffer));
			ssize_t count = fd_read_at(fd, buffer, wanted, at);

			if (count < 0)
				return fail_errno(err, "cannot read it");
			memset(buffer + count, 0, wanted - (size_t)count);
			for (size_t i = 0; i < wanted; i += PAGE_BYTES)
				if (!page_is_zero(buffer + i))
					visit(context, at + i, buffer + i);
			at += wanted;
		}
		if (end < 0)
			size = -1;
	}
	return size < 0 ? fail_errno(err, "cannot read it") : 0;
}

static void add_to_checksum(void *context, uint64_t offset, const uint8_t *block)
{
	*(uint64_t *)context += chunks_checksum(block, PAGE_BYTES, offset);
}

int blocks_checksum(int fd, uint64_t *checksum, struct error *err)
{
	*checksum = 0;
	return visit_blocks(fd, 0, lseek(fd, 0, SEEK_END), add_to_checksum, checksum, err);
}

int blocks_checksum_mapped(const struct layer *layer, uint64_t size, uint64_t *checksum,
			   struct error *err)
{
	*checksum = 0;
	int result = visit_blocks(layer->fd, 0, (off_t)(LAYER_BLOCK + layer_map_bytes(layer)),
				  add_to_checksum, checksum, err);
	for (struct bitmap_run run = { 0 };
	     result == 0 && bitmap_next_run(layer->map, size / LAYER_BLOCK, GRANULE_BLOCKS, &run);)
		result = visit_blocks(layer->fd, layer->data_offset + run.start * LAYER_BLOCK,
				      (off_t)(layer->data_offset + run.end * LAYER_BLOCK),
				      add_to_checksum, checksum, err);
	return result;
}

static void add_to_digest(void *context, uint64_t offset, const uint8_t *block)
{
	crypto_generichash_update(context, (const void *)&offset, sizeof(offset));
	crypto_generichash_update(context, block, PAGE_BYTES);
}

int blocks_digest(int fd, char digest[BLOCKS_DIGEST_BYTES], struct error *err)
{
	uint8_t bytes[crypto_generichash_BYTES];
	crypto_generichash_state hash;

	if (sodium_init() < 0 || crypto_generichash_init(&hash, NULL, 0, sizeof(bytes)) < 0)
		return fail(err, "libsodium cannot start");
	off_t size = lseek(fd, 0, SEEK_END);
	if (visit_blocks(fd, 0, size, add_to_digest, &hash, err) < 0)
		return -1;
	crypto_generichash_update(&hash, (const void *)&size, sizeof(size));
	crypto_generichash_final(&hash, bytes, sizeof(bytes));
	sodium_bin2hex(digest, BLOCKS_DIGEST_BYTES, bytes, sizeof(bytes));
	return 0;
}

static int put_chunk(struct sink *sink, uint64_t offset, const void *data, size_t size,
		     struct error *err)
{
	struct chunk_sink *writer = CONTAINER_OF(sink, struct chunk_sink, sink);

	return chunks_write(writer->chunks, writer->kind + !data, offset, data, size, err) < 0
		       ? fail_within(err, "%s ", writer->title)
		       : 0;
}

struct chunk_sink chunk_sink_make(struct chunks *chunks, enum chunk_kind kind, const char *title)
{
	return (struct chunk_sink){ { put_chunk }, chunks, kind, title };
}
