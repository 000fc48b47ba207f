#include "draft.h"

#include <fcntl.h>
#include <unistd.h>

#include "bitmap.h"
#include "fd.h"
#include "free_space.h"
#include "home.h"

#define MAX_UNCHECKED_BYTES (256 * KIB)

int draft_write_at(int fd, const void *data, size_t size, uint64_t offset, struct error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return fail_errno(err, "cannot write to " HOME_IN_WORDS);
		done += (size_t)MAX(count, 0);
	}
	return 0;
}

/* Checking free space for each scattered page would lengthen a guest's pause. */
static int check_room(struct draft *draft, size_t size, struct error *err)
{
	if (size <= draft->unchecked_bytes) {
		draft->unchecked_bytes -= size;
		return 0;
	}
	draft->unchecked_bytes = MAX_UNCHECKED_BYTES;
	return free_space_check(draft->layer.fd, size, err);
}

static int put(struct sink *sink, uint64_t offset, const void *data, size_t size, struct error *err)
{
	static uint8_t zeros[MIB];
	struct draft *draft = CONTAINER_OF(sink, struct draft, sink);
	struct layer *layer = &draft->layer;
	uint64_t end = (offset + size) / LAYER_BLOCK, at = layer->data_offset + offset;

	if (offset % LAYER_BLOCK || size % LAYER_BLOCK || size > sizeof(zeros) ||
	    !range_fits(offset, size, draft->size))
		return fail(err, "the saved data has %zu bytes at %lu, where none can be", size,
			    offset);
	if (!data && bitmap_find(layer->map, offset / LAYER_BLOCK, end, true) < end &&
	    fallocate(layer->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)at,
		      (off_t)size) < 0)
		data = zeros;
	if (data && check_room(draft, size, err) < 0)
		return -1;
	if (data || !draft->is_over_zeros)
		layer_mark(layer, offset, size);
	return data ? draft_write_at(layer->fd, data, size, at, err) : 0;
}

int draft_create(struct draft *draft, int directory, struct error *err)
{
	*draft = (struct draft){ .sink = { put } };
	chain_name_file(draft->link.file);
	draft->layer.fd =
		openat(directory, draft->link.file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return draft->layer.fd < 0 ? fail_errno(err, "cannot make a file in " HOME_IN_WORDS) : 0;
}

int draft_format(struct draft *draft, const struct backing *backing, bool is_lowest,
		 struct error *err)
{
	int fd = draft->layer.fd;

	draft->size = backing->size;
	draft->is_over_zeros = is_lowest && backing->parent < 0;
	if (layer_create(fd, backing->parent, err) < 0 ||
	    layer_grow(fd, backing->parent, backing->size, err) < 0 ||
	    layer_open(&draft->layer, fd, backing->parent, backing->size, err) < 0)
		return fail_within(err, "in " HOME_IN_WORDS ", ");
	return 0;
}

int draft_open(struct draft *draft, const struct backing *backing, bool is_lowest,
	       struct error *err)
{
	return draft_create(draft, backing->directory, err) < 0
		       ? -1
		       : draft_format(draft, backing, is_lowest, err);
}

int draft_attach(struct draft *draft, int fd, uint64_t data_offset, uint64_t size,
		 struct error *err)
{
	*draft = (struct draft){ { put }, .layer = { .fd = fd, .data_offset = data_offset }, size };
	return layer_reserve(&draft->layer, size, err);
}

int draft_finish(struct draft *draft, struct error *err)
{
	const struct layer *layer = &draft->layer;

	for (uint64_t at = 0; at < layer_map_bytes(layer); at += LAYER_BLOCK)
		if (bit_test(layer->unsaved, at / LAYER_BLOCK) &&
		    draft_write_at(layer->fd, layer->map + at, LAYER_BLOCK, LAYER_BLOCK + at, err) <
			    0)
			return -1;
	return 0;
}

static int sync_and_measure(int fd, struct chain_link *link, struct error *err)
{
	if (fsync(fd) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	link->bytes = (uint64_t)lseek(fd, 0, SEEK_END);
	return 0;
}

int draft_seal_file(int fd, struct chain_link *link, struct error *err)
{
	if (sync_and_measure(fd, link, err) < 0)
		return -1;
	return blocks_checksum(fd, &link->checksum, err) < 0
		       ? fail_within(err, "the layer %s: ", link->file)
		       : 0;
}

int draft_seal(struct draft *draft, struct error *err)
{
	struct chain_link *link = &draft->link;

	if (draft_finish(draft, err) < 0 || sync_and_measure(draft->layer.fd, link, err) < 0)
		return -1;
	return blocks_checksum_mapped(&draft->layer, draft->size, &link->checksum, err) < 0
		       ? fail_within(err, "the layer %s: ", link->file)
		       : 0;
}

void draft_close(struct draft *draft)
{
	layer_close(&draft->layer);
	fd_close(&draft->layer.fd);
}
