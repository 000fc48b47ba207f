#include "virtio_blk.h"

#include <linux/virtio_blk.h>

#include "fd.h"
#include "pages.h"

#define MAX_REQUESTS 128
#define SHORT_BYTES (32 * KIB)
#define TURN_BYTES (256 * KIB)	   /* a cached read is a copy, which blocks the loop */
#define LEAST_COST_BYTES (4 * KIB) /* so a limit on bytes also limits requests */
#define MAX_CLEAR_SECTORS (GIB / DISK_SECTOR)

struct request {
	struct blk *blk;
	SLIST_ENTRY(request) link;
	struct virtq_chain chain;
	struct disk_request work;
	bool is_retried;
};

struct blk {
	struct virtio_device device;
	unsigned index;
	char serial[VIRTIO_BLK_ID_BYTES];
	struct disk disk;
	/* Requests are reused, so a new one is touched only if all the others are in flight. */
	SLIST_HEAD(, request) idle;
	unsigned requests_used;
	struct request *throttled; /* while it waits for the throttle, no other is taken */
	struct throttle_waiter waiter;
	struct request requests[MAX_REQUESTS];
};

static void reply(struct request *request, uint8_t status)
{
	struct blk *blk = request->blk;
	const struct scatter *writable = &request->chain.writable;

	scatter_write(writable, writable->size - 1, &status, 1);
	virtq_push(&blk->device.queues[0], &request->chain, writable->size);
	SLIST_INSERT_HEAD(&blk->idle, request, link);
	virtio_wake(&blk->device);
}

static void refuse(struct request *request, const char *reason)
{
	virtio_report_refusal(&request->blk->device, reason);
	reply(request, VIRTIO_BLK_S_IOERR);
}

static void start_work(struct request *request)
{
	request->blk->device.host->traffic->pending_flushes += request->work.action == DISK_FLUSH;
	disk_submit(&request->blk->disk, &request->work);
}

/* A flush is never retried: after one has failed, the next succeeds although the data is lost. */
static bool retry_with_reserve(struct request *request, int error)
{
	int *reserve = request->blk->device.host->reserve;

	if ((error != ENOSPC && error != EDQUOT) || request->work.action == DISK_FLUSH ||
	    request->is_retried || !reserve || request->blk->disk.files.layer >= 0)
		return false;
	fd_close(reserve);
	request->is_retried = true;
	start_work(request);
	return true;
}

static void work_done(struct disk_request *work, int error)
{
	struct request *request = CONTAINER_OF(work, struct request, work);
	struct traffic *traffic = request->blk->device.host->traffic;
	bool changed = work->action != DISK_READ && work->action != DISK_FLUSH;

	traffic->pending_flushes -= work->action == DISK_FLUSH;
	if (retry_with_reserve(request, error))
		return;
	if (work->action != DISK_READ && work->action != DISK_DISCARD &&
	    !request->blk->disk.files.read_only)
		traffic_note_write_result(traffic, request->blk->index, error);
	/* A driver that cannot flush expects each write to be durable (section 5.2.6.2). */
	if (!error && changed && !virtio_has(&request->blk->device, VIRTIO_BLK_F_FLUSH)) {
		work->action = DISK_FLUSH;
		start_work(request);
		return;
	}
	reply(request, error ? VIRTIO_BLK_S_IOERR : VIRTIO_BLK_S_OK);
}

static void submit(struct request *request, enum disk_action action, uint64_t sector, uint64_t size)
{
	struct disk *disk = &request->blk->disk;

	if (size % DISK_SECTOR ||
	    !range_fits(sector, size / DISK_SECTOR, disk->size / DISK_SECTOR)) {
		refuse(request, "a request is not for whole sectors of the disk");
		return;
	}
	if (disk->files.read_only && size && action != DISK_READ)
		virtio_report_refusal(&request->blk->device,
				      "a request would change a read-only disk");
	if (action == DISK_READ)
		request->blk->device.host->traffic->disk_read_bytes += size;
	if (action == DISK_WRITE)
		request->blk->device.host->traffic->disk_written_bytes += size;
	request->work.action = action;
	request->work.offset = sector * DISK_SECTOR;
	request->work.size = size;
	request->work.done = work_done;
	request->is_retried = false;
	start_work(request);
}

static void submit_clear(struct request *request, enum disk_action action, uint32_t known_flags)
{
	struct virtio_blk_discard_write_zeroes range = { 0 };
	const struct scatter *readable = &request->chain.readable;

	scatter_read(readable, sizeof(struct virtio_blk_outhdr), &range, sizeof(range));
	request->work.may_unmap = range.flags & VIRTIO_BLK_WRITE_ZEROES_FLAG_UNMAP;
	if (range.flags & ~known_flags)
		reply(request, VIRTIO_BLK_S_UNSUPP);
	else if (readable->size != sizeof(struct virtio_blk_outhdr) + sizeof(range) ||
		 range.num_sectors > MAX_CLEAR_SECTORS)
		refuse(request, "a request clears more than one range, or too large a one");
	else
		submit(request, action, range.sector, range.num_sectors * DISK_SECTOR);
}

static void handle(struct request *request)
{
	const struct scatter *readable = &request->chain.readable,
			     *writable = &request->chain.writable;
	struct virtio_blk_outhdr header;

	if (scatter_read(readable, 0, &header, sizeof(header)) < sizeof(header) ||
	    !writable->size) {
		request->blk->device.queues[0].fault = "a request lacks its header or its status";
		reply(request, VIRTIO_BLK_S_IOERR);
		return;
	}
	switch (header.type) {
	case VIRTIO_BLK_T_IN:
		request->work.data = writable;
		request->work.data_offset = 0;
		submit(request, DISK_READ, header.sector, writable->size - 1);
		break;
	case VIRTIO_BLK_T_OUT:
		request->work.data = readable;
		request->work.data_offset = sizeof(header);
		submit(request, DISK_WRITE, header.sector, readable->size - sizeof(header));
		break;
	case VIRTIO_BLK_T_FLUSH:
		submit(request, DISK_FLUSH, 0, 0);
		break;
	case VIRTIO_BLK_T_DISCARD:
		submit_clear(request, DISK_DISCARD, 0);
		break;
	case VIRTIO_BLK_T_WRITE_ZEROES:
		submit_clear(request, DISK_ZERO, VIRTIO_BLK_WRITE_ZEROES_FLAG_UNMAP);
		break;
	case VIRTIO_BLK_T_GET_ID:
		scatter_write(writable, 0, request->blk->serial, sizeof(request->blk->serial));
		reply(request, VIRTIO_BLK_S_OK);
		break;
	default:
		reply(request, VIRTIO_BLK_S_UNSUPP);
	}
}

static void paid(struct throttle_waiter *waiter)
{
	struct blk *blk = CONTAINER_OF(waiter, struct blk, waiter);

	handle(blk->throttled);
	blk->throttled = NULL;
	virtio_wake(&blk->device);
}

/* If every request is in flight, the next completion calls this again. */
static void serve(struct virtio_device *device)
{
	struct blk *blk = CONTAINER_OF(device, struct blk, device);
	size_t bytes = 0;

	for (unsigned budget = VIRTIO_BUDGET; budget && bytes < TURN_BYTES; budget--) {
		if (SLIST_EMPTY(&blk->idle) && blk->requests_used < MAX_REQUESTS) {
			struct request *fresh = &blk->requests[blk->requests_used++];

			fresh->blk = blk;
			SLIST_INSERT_HEAD(&blk->idle, fresh, link);
		}
		struct request *request = SLIST_FIRST(&blk->idle);
		if (!request || blk->throttled || !virtq_pop(&device->queues[0], &request->chain))
			return;
		SLIST_REMOVE_HEAD(&blk->idle, link);
		size_t size = request->chain.readable.size + request->chain.writable.size;
		if (size < SHORT_BYTES)
			virtq_start_polling(&device->queues[0]);
		bytes += size;
		if (throttle_admit(&device->host->throttles[THROTTLE_DISKS], &blk->waiter,
				   MAX(size, LEAST_COST_BYTES)))
			handle(request);
		else
			blk->throttled = request;
	}
	virtio_wake(device);
}

struct virtio_device *virtio_blk_open(const struct device_host *host,
				      const struct disk_files *files, unsigned index,
				      struct error *err)
{
	static const struct virtio_type type = { "virtio-blk", VIRTIO_ID_BLOCK, 1, serve, NULL };
	struct blk *blk = pages_reserve(sizeof(*blk), err);

	if (!blk || disk_open(&blk->disk, host->io, files, err) < 0)
		return NULL;
	blk->index = index;
	snprintf(blk->serial, sizeof(blk->serial), "disk%u", index);
	const struct virtio_blk_config config = {
		.capacity = blk->disk.size / DISK_SECTOR,
		.seg_max = VIRTQ_MAX_SEGMENTS - 2, /* less the header and the status */
		.max_discard_sectors = MAX_CLEAR_SECTORS,
		.max_discard_seg = 1,
		.discard_sector_alignment = LAYER_BLOCK / DISK_SECTOR,
		.max_write_zeroes_sectors = MAX_CLEAR_SECTORS,
		.max_write_zeroes_seg = 1,
		.write_zeroes_may_unmap = 1,
	};
	blk->waiter.resume = paid;
	blk->device.type = &type;
	blk->device.offered_features =
		BIT(VIRTIO_BLK_F_SEG_MAX) | BIT(VIRTIO_BLK_F_FLUSH) |
		(files->read_only ? BIT(VIRTIO_BLK_F_RO)
				  : BIT(VIRTIO_BLK_F_DISCARD) | BIT(VIRTIO_BLK_F_WRITE_ZEROES));
	memcpy(blk->device.registers.config, &config, sizeof(config));
	return virtio_open(&blk->device, host, err) < 0 ? NULL : &blk->device;
}

struct disk *virtio_blk_disk(struct virtio_device *device)
{
	return &CONTAINER_OF(device, struct blk, device)->disk;
}
