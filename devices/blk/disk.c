/*
 * A request is a chain of steps. Each starts one operation and names the step that gets its result.
 *
 * Two things on a layer exclude other changes while they run. One is copying a block up from
 * below before part of it is overwritten, which would race with a write to the same block. The
 * other is a flush, which saves the map and so must not see a bit whose data it has not synced.
 */
#include "disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "bitmap.h"
#include "fd.h"
#include "pages.h"

#define ZEROS_BYTES MIB
#define NO_BLOCK UINT64_MAX

typedef void step_fn(struct io_op *op, int result);

static void admit(struct disk *disk);
static void read_on(struct disk_request *request);
static void write_on(struct disk_request *request);
static void change(struct disk_request *request);

static struct disk_request *request_of(struct io_op *op)
{
	return CONTAINER_OF(op, struct disk_request, op);
}

static bool is_layered(const struct disk *disk)
{
	return disk->files.layer >= 0;
}

static void finish(struct disk_request *request, int error)
{
	struct disk *disk = request->disk;

	if (request->action != DISK_READ) {
		disk->changing--;
		disk->exclusive = false;
	}
	request->done(request, error);
	admit(disk);
}

/* Ends the request unless RESULT is at least LEAST. */
static bool failed(struct disk_request *request, int result, uint64_t least)
{
	if (result >= 0 && (uint64_t)result >= least)
		return false;
	finish(request, result < 0 ? -result : EIO);
	return true;
}

/* Returns where writes go: the top layer, or NULL for the image. */
static const struct layer *top_of(const struct disk *disk)
{
	return is_layered(disk) ? &disk->layer : NULL;
}

/*
 * Returns the layer that holds OFFSET, or NULL for the image. *SIZE is cut to the run of bytes that
 * it holds from there.
 */
static const struct layer *find_holder(const struct disk *disk, uint64_t offset, uint64_t *size)
{
	const struct layer *layer = top_of(disk);

	for (unsigned below = disk->frozen_count; layer;
	     layer = below ? &disk->frozen[--below] : NULL) {
		*size = layer_run(layer, offset, *size);
		if (layer_has(layer, offset))
			break;
	}
	return layer;
}

/* Starts the request's operation on a layer, or with NULL on the image, at OFFSET of the disk. */
static void start(struct disk_request *request, enum io_opcode opcode, const struct layer *layer,
		  uint64_t offset, step_fn *next)
{
	struct disk *disk = request->disk;

	request->op.opcode = opcode;
	request->op.fd = layer ? layer->fd : disk->files.image;
	request->op.offset = offset + (layer ? layer->data_offset : 0);
	request->op.iov = request->iov;
	request->op.done = next;
	io_submit(disk->io, &request->op);
}

static void use_buffer(struct disk_request *request, const void *buffer, size_t size)
{
	request->iov[0] = (struct iovec){ (void *)buffer, size };
	request->op.iov_count = 1;
}

static void use_guest_data(struct disk_request *request, size_t size)
{
	request->op.size = size;
	request->op.iov_count = scatter_slice(
		request->data, request->data_offset + request->progress, size, request->iov);
}

static void was_read(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);

	/* The disk may reach past the end of its image. */
	if (result == 0 && op->fd == request->disk->files.image &&
	    op->offset >= request->disk->image_bytes)
		result = (int)scatter_zero(request->data, request->data_offset + request->progress,
					   MIN(op->size, ZEROS_BYTES));
	if (failed(request, result, 1))
		return;
	request->progress += (uint64_t)result;
	read_on(request);
}

static void read_on(struct disk_request *request)
{
	const struct disk *disk = request->disk;
	uint64_t at = request->offset + request->progress, left = request->size - request->progress;

	if (!left) {
		finish(request, 0);
		return;
	}
	const struct layer *holder = find_holder(disk, at, &left);
	use_guest_data(request, left);
	start(request, IO_READ, holder, at, was_read);
}

static void finish_change(struct disk_request *request)
{
	if (is_layered(request->disk))
		layer_mark(&request->disk->layer, request->offset, request->size);
	finish(request, 0);
}

static void written(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);

	if (failed(request, result, 1))
		return;
	request->progress += (uint64_t)result;
	if (request->progress < request->size)
		write_on(request);
	else
		finish_change(request);
}

static void write_on(struct disk_request *request)
{
	struct disk *disk = request->disk;
	uint64_t left = request->size - request->progress;

	if (request->action == DISK_WRITE)
		use_guest_data(request, left);
	else
		use_buffer(request, disk->zeros, MIN(left, ZEROS_BYTES));
	start(request, IO_WRITE, top_of(disk), request->offset + request->progress, written);
}

static void cleared(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);
	/* The file system lacks the operation, or a block device lacks it at this alignment. */
	bool unsupported = result == -EOPNOTSUPP || result == -EINVAL;

	if (unsupported && request->action == DISK_DISCARD)
		finish(request, 0);
	else if (unsupported)
		write_on(request);
	else if (!failed(request, result, 0))
		finish_change(request);
}

static void clear(struct disk_request *request)
{
	bool layered = is_layered(request->disk);
	bool punch = layered || request->may_unmap || request->action == DISK_DISCARD;

	request->op.mode =
		FALLOC_FL_KEEP_SIZE | (punch ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE);
	request->op.size = request->size;
	start(request, IO_FALLOCATE, top_of(request->disk), request->offset, cleared);
}

/* Returns the offset of a block that the request covers only in part, and that the layer lacks. */
static uint64_t block_to_copy(const struct disk_request *request)
{
	const struct disk *disk = request->disk;
	uint64_t edges[] = { request->offset, request->offset + request->size };

	FOR_EACH (edge, edges)
		if (is_layered(disk) && *edge % LAYER_BLOCK && !layer_has(&disk->layer, *edge))
			return align_down(*edge, LAYER_BLOCK);
	return NO_BLOCK;
}

static void copy_written(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);

	if (failed(request, result, LAYER_BLOCK))
		return;
	layer_mark(&request->disk->layer, block_to_copy(request), LAYER_BLOCK);
	change(request);
}

static void copy_was_read(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);
	uint64_t at = block_to_copy(request), end = MAX(request->disk->image_bytes, at);
	bool may_be_short = op->fd == request->disk->files.image;

	if (!failed(request, result, may_be_short ? MIN(LAYER_BLOCK, end - at) : LAYER_BLOCK))
		start(request, IO_WRITE, top_of(request->disk), at, copy_written);
}

static void change(struct disk_request *request)
{
	uint64_t at = block_to_copy(request);

	if (at != NO_BLOCK) {
		use_buffer(request, memset(request->disk->block, 0, LAYER_BLOCK), LAYER_BLOCK);
		start(request, IO_READ, find_holder(request->disk, at, &(uint64_t){ LAYER_BLOCK }),
		      at, copy_was_read);
	} else if (request->action == DISK_WRITE) {
		write_on(request);
	} else {
		clear(request);
	}
}

static void map_synced(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);
	struct layer *layer = &request->disk->layer;

	if (failed(request, result, 0))
		return;
	memset(layer->unsaved, 0, layer->map_blocks / 8 + 1);
	finish(request, 0);
}

/* Runs after the data's sync, and after each write of the map, whose blocks `progress` counts. */
static void save_map(struct io_op *op, int result)
{
	struct disk_request *request = request_of(op);
	const struct layer *layer = &request->disk->layer;
	bool wrote = op->opcode == IO_WRITE;

	if (failed(request, result, wrote ? LAYER_BLOCK : 0))
		return;
	while (request->progress < layer->map_blocks &&
	       !bit_test(layer->unsaved, request->progress))
		request->progress++;
	if (request->progress < layer->map_blocks) {
		uint64_t at = request->progress++ * LAYER_BLOCK;

		use_buffer(request, layer->map + at, LAYER_BLOCK);
		op->opcode = IO_WRITE;
		op->offset = LAYER_BLOCK + at;
		io_submit(request->disk->io, op);
	} else if (wrote) {
		start(request, IO_SYNC, layer, 0, map_synced);
	} else {
		finish(request, 0);
	}
}

static void admit(struct disk *disk)
{
	for (struct disk_request *request;
	     !disk->exclusive && (request = STAILQ_FIRST(&disk->waiting));) {
		bool flush = request->action == DISK_FLUSH;
		bool alone = flush ? is_layered(disk) : block_to_copy(request) != NO_BLOCK;

		if (alone && disk->changing)
			return;
		STAILQ_REMOVE_HEAD(&disk->waiting, link);
		disk->changing++;
		disk->exclusive = alone;
		if (flush)
			start(request, IO_SYNC, top_of(disk), 0, save_map);
		else
			change(request);
	}
}

void disk_submit(struct disk *disk, struct disk_request *request)
{
	bool flush = request->action == DISK_FLUSH;

	request->disk = disk;
	request->progress = 0;
	if (flush ? disk->files.scratch || disk->files.read_only : !request->size) {
		request->done(request, 0);
	} else if (request->action == DISK_READ) {
		read_on(request);
	} else if (disk->files.read_only) {
		request->done(request, EROFS);
	} else {
		STAILQ_INSERT_TAIL(&disk->waiting, request, link);
		admit(disk);
	}
}

/* Every map is allocated from the start, since the jail allows no new memory later. */
static int open_layers(struct disk *disk, const struct disk_files *files, struct error *err)
{
	if (layer_open(&disk->layer, files->layer, files->image, disk->size, err) < 0)
		return -1;
	uint8_t *maps = pages_reserve(LAYER_MAX_FROZEN * layer_map_bytes(&disk->layer), err);
	if (!maps)
		return -1;
	disk->frozen_count = files->frozen_count;
	for (unsigned i = 0; i < LAYER_MAX_FROZEN; i++) {
		disk->frozen[i] = (struct layer){ files->frozen[i], disk->layer.data_offset,
						  disk->layer.map_blocks,
						  .map = maps + i * layer_map_bytes(&disk->layer) };
		if (i < disk->frozen_count && layer_load(&disk->frozen[i], files->image, err) < 0)
			return -1;
	}
	return 0;
}

int disk_open(struct disk *disk, struct io *io, const struct disk_files *files, struct error *err)
{
	off_t size = lseek(files->image, 0, SEEK_END);

	if (size < 0)
		return fail_errno(err, "cannot find the size of a disk");
	*disk = (struct disk){ .io = io, .files = *files, .image_bytes = (uint64_t)size };
	/* A file system reads whole blocks, and a squashfs image may end within its last. */
	disk->size = is_layered(disk) ? align_up(MAX(disk->image_bytes, files->size), LAYER_BLOCK)
				      : align_up(disk->image_bytes, DISK_SECTOR);
	STAILQ_INIT(&disk->waiting);
	disk->block = pages_reserve(LAYER_BLOCK + ZEROS_BYTES, err);
	if (!disk->block)
		return -1;
	disk->zeros = disk->block + LAYER_BLOCK;
	return is_layered(disk) ? open_layers(disk, files, err) : 0;
}

void disk_push_layer(struct disk *disk, int fd)
{
	struct layer *frozen = &disk->frozen[disk->frozen_count++];

	bitmap_move(frozen->map, disk->layer.map, layer_map_bytes(frozen));
	frozen->fd = disk->layer.fd;
	disk->files.layer = disk->layer.fd = fd;
}

void disk_merge_layers(struct disk *disk, unsigned kept, int fd)
{
	struct layer *merged = &disk->frozen[kept];

	for (; disk->frozen_count > kept + 1; disk->frozen_count--) {
		struct layer *last = &disk->frozen[disk->frozen_count - 1];

		bitmap_move(merged->map, last->map, layer_map_bytes(merged));
		fd_close(&last->fd);
	}
	fd_close(&merged->fd);
	merged->fd = fd;
}
