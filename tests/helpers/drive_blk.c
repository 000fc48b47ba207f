/*
 * drive_blk FILE ORDER KIB DEPTH SECONDS [LAYER]: prints the requests a second that virtio-blk
 * serves with no guest. ORDER is as fio's --rw, and LAYER is made if it is not there. Like fio, the
 * driver shares one thread with the ring, so there is no kick or interrupt: those are KVM's part.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_config.h>
#include <unistd.h>

#include "blk/virtio_blk.h"
#include "clock.h"
#include "fd.h"

#define RAM_BYTES (64 * MIB)
#define SLOTS 32
#define QUEUE_SIZE 128
#define DESCRIPTORS 3 /* for each request */
#define RAMP_MS 1000

/* At the start of RAM. The data follows from 1 MiB on. */
struct rings {
	struct vring_desc descriptors[QUEUE_SIZE];
	struct {
		uint16_t flags, index, heads[QUEUE_SIZE], event;
	} available;
	struct {
		uint16_t flags, index;
		struct vring_used_elem elements[QUEUE_SIZE];
		uint16_t event;
	} used;
	struct virtio_blk_outhdr headers[SLOTS];
	uint8_t statuses[SLOTS];
};

static struct rings *rings;
static struct virtio_device *device;
static bool is_random, is_write, has_offered;
static uint64_t request_bytes, disk_bytes;

static void set(unsigned offset, uint32_t value)
{
	virtio_mmio_write(device, offset, &value, sizeof(value));
}

static void start_driver(void)
{
	uint32_t status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;
	uint64_t features = BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_BLK_F_FLUSH);

	set(VIRTIO_MMIO_STATUS, status);
	for (uint32_t half = 0; half < 2; half++) {
		set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, half);
		set(VIRTIO_MMIO_DRIVER_FEATURES, (uint32_t)(features >> 32 * half));
	}
	set(VIRTIO_MMIO_STATUS, status |= VIRTIO_CONFIG_S_FEATURES_OK);
	set(VIRTIO_MMIO_QUEUE_NUM, QUEUE_SIZE);
	set(VIRTIO_MMIO_QUEUE_AVAIL_LOW, offsetof(struct rings, available));
	set(VIRTIO_MMIO_QUEUE_USED_LOW, offsetof(struct rings, used));
	set(VIRTIO_MMIO_QUEUE_READY, 1);
	set(VIRTIO_MMIO_STATUS, status | VIRTIO_CONFIG_S_DRIVER_OK);
	rings->available.flags = VRING_AVAIL_F_NO_INTERRUPT;
}

static void offer(unsigned slot)
{
	static uint64_t count;
	uint64_t block = (is_random ? (uint64_t)lrand48() : count++) % (disk_bytes / request_bytes);
	uint16_t head = (uint16_t)(slot * DESCRIPTORS);
	const struct vring_desc chain[DESCRIPTORS] = {
		{ offsetof(struct rings, headers) + slot * sizeof(rings->headers[0]),
		  sizeof(rings->headers[0]), VRING_DESC_F_NEXT, head + 1 },
		{ MIB + slot * request_bytes, (uint32_t)request_bytes,
		  VRING_DESC_F_NEXT | (is_write ? 0 : VRING_DESC_F_WRITE), head + 2 },
		{ offsetof(struct rings, statuses) + slot, 1, VRING_DESC_F_WRITE, 0 },
	};

	rings->headers[slot] =
		(struct virtio_blk_outhdr){ is_write ? VIRTIO_BLK_T_OUT : VIRTIO_BLK_T_IN, 0,
					    block * request_bytes / DISK_SECTOR };
	rings->statuses[slot] = VIRTIO_BLK_S_IOERR;
	memcpy(&rings->descriptors[head], chain, sizeof(chain));
	rings->available.heads[rings->available.index++ % QUEUE_SIZE] = head;
	has_offered = true;
}

/* Offers each request again as soon as it is done. Returns how many were. */
static uint64_t drive(uint64_t duration_ms)
{
	static uint16_t next_used;
	uint64_t count = 0;
	struct error error;

	for (uint64_t end_ns = clock_after_ms(duration_ms), turn = 0;
	     turn % 64 || clock_now_ns() < end_ns; turn++) {
		/* What a kick leads to. */
		if (has_offered && !device->service.queued)
			device->service.run(&device->service);
		has_offered = false;
		if (io_run(device->host->io, true, &error) < 0)
			errx(EXIT_FAILURE, "%s", error.text);
		for (; next_used != rings->used.index; next_used++, count++) {
			unsigned slot =
				rings->used.elements[next_used % QUEUE_SIZE].id / DESCRIPTORS;

			if (rings->statuses[slot] != VIRTIO_BLK_S_OK)
				errx(EXIT_FAILURE, "a request has failed");
			offer(slot);
		}
	}
	return count;
}

static void give_up(const struct device_host *host, const char *name, const char *reason,
		    bool needs_reset)
{
	(void)host;
	(void)needs_reset;
	errx(EXIT_FAILURE, "%s: %s", name, reason);
}

static struct disk_files open_files(const char *image, const char *layer)
{
	struct disk_files files = { open(image, O_RDWR | O_CLOEXEC), .layer = -1 };
	struct error error;

	if (files.image < 0)
		err(EXIT_FAILURE, "%s", image);
	if (layer && (files.layer = open(layer, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
		err(EXIT_FAILURE, "%s", layer);
	if (layer && !lseek(files.layer, 0, SEEK_END) &&
	    layer_create(files.layer, files.image, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	fd_mark_ready_if_in_memory(files.image);
	fd_mark_ready_if_in_memory(files.layer);
	return files;
}

static void open_device(struct disk_files files)
{
	static struct throttle throttles[THROTTLE_COUNT];
	static struct traffic traffic;
	static struct guest_memory memory;
	static struct device_host host = { NULL, &memory, give_up, throttles, &traffic, NULL };
	struct error error;

	if (!(rings = pages_reserve(RAM_BYTES, &error)) || !(host.io = io_open_uring(-1, &error)) ||
	    !(device = virtio_blk_open(&host, &files, 0, &error)))
		errx(EXIT_FAILURE, "%s", error.text);
	memory.regions[0] = (struct guest_region){ GPA(0), RAM_BYTES, (uint8_t *)rings };
	/* Or each write would be from the one page of zeros. */
	memset((uint8_t *)rings + MIB, 'x', RAM_BYTES - MIB);
	disk_bytes = virtio_blk_disk(device)->size;
}

int main(int argc, char **argv)
{
	if (argc != 6 && argc != 7)
		errx(EXIT_FAILURE, "usage: drive_blk FILE ORDER KIB DEPTH SECONDS [LAYER]");
	is_random = strstr(argv[2], "rand");
	is_write = strstr(argv[2], "write");
	request_bytes = strtoull(argv[3], NULL, 10) * KIB;
	uint64_t depth = strtoull(argv[4], NULL, 10);

	open_device(open_files(argv[1], argv[6]));
	if (!request_bytes || request_bytes > MIN(MIB, disk_bytes) || !depth || depth > SLOTS)
		errx(EXIT_FAILURE, "the size or the depth is out of range");
	start_driver();
	for (unsigned slot = 0; slot < depth; slot++)
		offer(slot);
	drive(RAMP_MS);
	uint64_t start_ns = clock_now_ns(), count = drive(strtoull(argv[5], NULL, 10) * MS_PER_S);
	printf("%lu\n", count * NS_PER_S / (clock_now_ns() - start_ns));
	return 0;
}
