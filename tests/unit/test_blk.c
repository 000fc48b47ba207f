#include "driver.h"

#include <linux/virtio_blk.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "blk/virtio_blk.h"
#include "clock.h"
#include "fd.h"

#define SECTORS 1001U
#define DISK_BYTES (SECTORS * DISK_SECTOR)
#define IMAGE_BYTES (DISK_BYTES - 100) /* an image need not end on a sector */

enum {
	IN_PLACE,
	LAYERED,
	READ_ONLY
};

static uint8_t original[DISK_BYTES], model[DISK_BYTES];
static struct disk_files files;

static struct virtio_device *start_disk(int round, int mode)
{
	random_fill(original, IMAGE_BYTES);
	memcpy(model, original, DISK_BYTES);
	files = (struct disk_files){ file_holding(original, IMAGE_BYTES), -1,
				     .read_only = mode == READ_ONLY };
	if (mode == LAYERED) {
		files.layer = file_holding("", 0);
		SUCCEEDS(layer_create(files.layer, files.image, &problem));
	}
	guest_create(round);
	struct virtio_device *device = virtio_blk_open(&host, &files, 7, &problem);
	driver_start(device, ALL_FEATURES);
	return device;
}

/* Returns where the status will be. The data is cut in two at a random place. */
static uint8_t *submit(uint32_t type, uint64_t sector, void *data, size_t size)
{
	struct virtio_blk_outhdr *header = guest_allocate(sizeof(*header));
	uint8_t *status = memset(guest_allocate(1), UINT8_MAX, 1);
	bool fills = type == VIRTIO_BLK_T_IN || type == VIRTIO_BLK_T_GET_ID;
	size_t cut = random_below(size + 1);
	const struct buffer chain[] = {
		{ header, sizeof(*header), false },
		{ data, cut, fills },
		{ (uint8_t *)data + cut, size - cut, fills },
		{ status, 1, true },
	};

	*header = (struct virtio_blk_outhdr){ .type = type, .sector = sector };
	driver_offer(0, chain, ARRAY_LEN(chain));
	return status;
}

static uint8_t *submit_clear(uint32_t type, uint64_t sector, uint64_t count, uint32_t flags)
{
	struct virtio_blk_discard_write_zeroes *range = guest_allocate(sizeof(*range));

	*range = (struct virtio_blk_discard_write_zeroes){ sector, (uint32_t)count, flags };
	return submit(type, 0, range, sizeof(*range));
}

static uint8_t *submit_write(uint64_t sector, uint64_t count)
{
	uint8_t *data = guest_allocate(count * DISK_SECTOR);

	random_fill(data, count * DISK_SECTOR);
	if (range_fits(sector, count, SECTORS))
		memcpy(model + sector * DISK_SECTOR, data, count * DISK_SECTOR);
	return submit(VIRTIO_BLK_T_OUT, sector, data, count * DISK_SECTOR);
}

static uint8_t *submit_flush(void)
{
	return submit(VIRTIO_BLK_T_FLUSH, 0, guest_allocate(0), 0);
}

static uint8_t outcome(const uint8_t *status)
{
	driver_await(0);
	return *status;
}

static bool disk_holds(const uint8_t *expected)
{
	uint8_t *data = memset(guest_allocate(DISK_BYTES), 0xaa, DISK_BYTES);

	REQUIRE(outcome(submit(VIRTIO_BLK_T_IN, 0, data, DISK_BYTES)) == VIRTIO_BLK_S_OK);
	return memcmp(data, expected, DISK_BYTES) == 0;
}

static bool image_holds(const uint8_t *expected)
{
	static uint8_t data[IMAGE_BYTES];

	SUCCEEDS(fd_read_at(files.image, data, IMAGE_BYTES, 0));
	return memcmp(data, expected, IMAGE_BYTES) == 0;
}

static void reopen(void)
{
	driver_start(virtio_blk_open(&host, &files, 0, &problem), ALL_FEATURES);
}

/* Changes that touch no sector twice, but often share a block, all in flight together. */
static void change_at_random(void)
{
	uint8_t *statuses[QUEUE_SIZE];
	size_t count = 0;

	for (uint64_t at = random_below(200), size = 1; at + size <= SECTORS && count < 200;
	     at += size + random_below(2) * random_below(60), size = 1 + random_below(20)) {
		uint64_t kind = random_below(10);

		if (kind == 0) {
			statuses[count++] = submit_flush();
		} else if (kind <= 2) {
			memset(model + at * DISK_SECTOR, 0, size * DISK_SECTOR);
			statuses[count++] =
				submit_clear(VIRTIO_BLK_T_WRITE_ZEROES, at, size, kind == 1);
		} else {
			statuses[count++] = submit_write(at, size);
		}
	}
	for (size_t i = 0; i < count; i++)
		driver_await(0);
	for (size_t i = 0; i < count; i++)
		REQUIRE(*statuses[i] == VIRTIO_BLK_S_OK);
}

TEST_EACH(a_disk_written_in_place_agrees_with_a_model, 4 * ENGINES)
{
	start_disk(round, IN_PLACE);
	for (int batch = 0; batch < 4; batch++) {
		change_at_random();
		REQUIRE(disk_holds(model) && image_holds(model));
	}
}

TEST_EACH(a_layer_agrees_with_a_model_and_spares_its_image, 8 * ENGINES)
{
	start_disk(round, LAYERED);
	for (int batch = 0; batch < 4; batch++) {
		change_at_random();
		REQUIRE(disk_holds(model) && image_holds(original));
	}
	REQUIRE(outcome(submit_write(SECTORS - 1, 1)) == VIRTIO_BLK_S_OK);
	REQUIRE(outcome(submit_flush()) == VIRTIO_BLK_S_OK);
	reopen();
	REQUIRE(disk_holds(model));
}

static int make_layer(void)
{
	int fd = file_holding("", 0);

	SUCCEEDS(layer_create(fd, files.image, &problem));
	return fd;
}

/* A layer that has what the frozen ones from KEPT up have. */
static int merge_by_hand(const struct disk *disk, unsigned kept)
{
	uint8_t block[LAYER_BLOCK], map[LAYER_BLOCK] = { 0 };
	int fd = make_layer();

	for (const struct layer *layer = disk->frozen + kept;
	     layer < disk->frozen + disk->frozen_count; layer++) {
		for (uint64_t at = 0; at < DISK_BYTES; at += LAYER_BLOCK) {
			if (!layer_has(layer, at))
				continue;
			SUCCEEDS(
				fd_read_at(layer->fd, block, LAYER_BLOCK, layer->data_offset + at));
			SUCCEEDS(pwrite(fd, block, LAYER_BLOCK, (off_t)(layer->data_offset + at)));
			bit_set(map, at / LAYER_BLOCK);
		}
	}
	SUCCEEDS(pwrite(fd, map, LAYER_BLOCK, LAYER_BLOCK));
	return fd;
}

TEST_EACH(a_stack_that_is_frozen_and_merged_as_it_runs_agrees_with_a_model, 2 * ENGINES)
{
	struct disk *disk = virtio_blk_disk(start_disk(round, LAYERED));

	for (int batch = 0; batch < 12; batch++) {
		change_at_random();
		REQUIRE(outcome(submit_flush()) == VIRTIO_BLK_S_OK);
		if (disk->frozen_count == LAYER_MAX_FROZEN) {
			unsigned kept = (unsigned)random_below(LAYER_MAX_FROZEN - 1);

			disk_merge_layers(disk, kept, merge_by_hand(disk, kept));
		}
		disk_push_layer(disk, files.layer = make_layer());
		REQUIRE(disk_holds(model) && image_holds(original));
	}
	for (; files.frozen_count < disk->frozen_count; files.frozen_count++)
		files.frozen[files.frozen_count] = disk->frozen[files.frozen_count].fd;
	reopen();
	REQUIRE(disk_holds(model));
}

TEST_EACH(more_requests_than_slots_all_finish, ENGINES)
{
	start_disk(round, LAYERED);
	for (uint64_t i = 0; i < QUEUE_SIZE; i++)
		submit_write(3 * i, 3);
	for (int i = 0; i < QUEUE_SIZE; i++)
		driver_await(0);
	REQUIRE(disk_holds(model));
}

static void submit_read(void)
{
	submit(VIRTIO_BLK_T_IN, 0, guest_allocate(LAYER_BLOCK), LAYER_BLOCK);
}

/* Keeps up to DEPTH reads in flight, one more each PACE turns. Returns how many interrupts came. */
static unsigned read_steadily(uint16_t depth, unsigned pace, unsigned count)
{
	const struct driver_queue *queue = queues;
	unsigned interrupts = 0;

	for (unsigned turn = 0; count || queue->available->idx != queue->used->idx; turn++) {
		if (count && turn % pace == 0 &&
		    (uint16_t)(queue->available->idx - queue->used->idx) < depth) {
			submit_read();
			count--;
		}
		SUCCEEDS(io_run(host.io, false, &problem));
		interrupts += driver_interrupted();
		queue->available->ring[QUEUE_SIZE] = queue->used->idx;
	}
	return interrupts;
}

TEST(a_long_burst_is_answered_in_batches_and_lone_requests_at_once)
{
	const struct virtq *queue = start_disk(1, IN_PLACE)->queues;

	submit_read();
	submit_read();
	REQUIRE(read_steadily(32, 1, 2000) < 250);
	guest_settle();
	/* The driver has been asked to notify us again. */
	REQUIRE(*(uint16_t *)&queues[0].used->ring[QUEUE_SIZE] == 2002);
	read_steadily(1, 1, 100);
	REQUIRE(!queue->polling_turns);
}

TEST(a_long_burst_is_taken_up_again_after_a_pause)
{
	start_disk(1, IN_PLACE);
	fd_mark_ready_if_in_memory(files.image);
	REQUIRE(read_steadily(32, 8, 200) == 200);
	submit_read();
	submit_read();
	read_steadily(32, 8, 500);
	guest_settle();
	/* These are further apart than a short burst's may be. */
	REQUIRE(read_steadily(32, 400, 160) < 20);
}

TEST(a_burst_is_found_although_each_of_its_requests_comes_alone)
{
	const struct virtq *queue = start_disk(1, IN_PLACE)->queues;

	fd_mark_ready_if_in_memory(files.image);
	/* Polling ends at once for a driver that waits for each answer. */
	REQUIRE(read_steadily(1, 8, 600) == 600 && queue->lone_requests == 600);
	REQUIRE(read_steadily(32, 8, 2000) < 500);
}

TEST_EACH(discard_frees_space_and_harms_no_neighbour, 2 * ENGINES)
{
	struct stat before, after;

	start_disk(round, round / ENGINES);
	int file = files.layer < 0 ? files.image : files.layer;
	outcome(submit_write(0, SECTORS));
	outcome(submit_flush());
	SUCCEEDS(fstat(file, &before));
	REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_DISCARD, 3, 900, 0)) == VIRTIO_BLK_S_OK);
	SUCCEEDS(fstat(file, &after));
	REQUIRE(before.st_blocks - after.st_blocks > 800);
	outcome(submit_write(3, 900));
	REQUIRE(disk_holds(model));
}

TEST(the_whole_of_a_request_must_be_on_the_disk)
{
	static const uint64_t sectors[] = { SECTORS - 1, SECTORS, UINT64_MAX, BIT(55),
					    BIT(55) - 1 };

	start_disk(round, IN_PLACE);
	FOR_EACH (sector, sectors) {
		REQUIRE(outcome(submit_write(*sector, 2)) == VIRTIO_BLK_S_IOERR);
		REQUIRE(outcome(submit(VIRTIO_BLK_T_IN, *sector, guest_allocate(1024), 1024)) ==
			VIRTIO_BLK_S_IOERR);
		REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_DISCARD, *sector, 2, 0)) ==
			VIRTIO_BLK_S_IOERR);
		REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_WRITE_ZEROES, *sector, 2, 0)) ==
			VIRTIO_BLK_S_IOERR);
	}
	REQUIRE(outcome(submit(VIRTIO_BLK_T_OUT, 0, guest_allocate(100), 100)) ==
		VIRTIO_BLK_S_IOERR);
	REQUIRE(image_holds(original) && lseek(files.image, 0, SEEK_END) == IMAGE_BYTES);
	CONTAINS(last_refusal, "not for whole sectors");
}

TEST(a_read_only_disk_refuses_every_change)
{
	start_disk(round, READ_ONLY);
	REQUIRE(outcome(submit_write(0, 1)) == VIRTIO_BLK_S_IOERR);
	REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_DISCARD, 0, 8, 0)) == VIRTIO_BLK_S_IOERR);
	REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_WRITE_ZEROES, 0, 8, 0)) == VIRTIO_BLK_S_IOERR);
	CONTAINS(last_refusal, "read-only");
	last_refusal = "";
	REQUIRE(outcome(submit_write(0, 1)) == VIRTIO_BLK_S_IOERR);
	REQUIRE(disk_holds(original) && !last_refusal[0]);
}

TEST(unknown_requests_are_answered_and_the_disk_has_a_name)
{
	start_disk(round, IN_PLACE);
	char *name = guest_allocate(VIRTIO_BLK_ID_BYTES);
	REQUIRE(outcome(submit(99, 0, name, 0)) == VIRTIO_BLK_S_UNSUPP);
	REQUIRE(outcome(submit_clear(VIRTIO_BLK_T_DISCARD, 0, 8, 1)) == VIRTIO_BLK_S_UNSUPP);
	REQUIRE(outcome(submit(VIRTIO_BLK_T_GET_ID, 0, name, VIRTIO_BLK_ID_BYTES)) ==
		VIRTIO_BLK_S_OK);
	ck_assert_str_eq(name, "disk7");
}

TEST(a_request_with_no_status_is_a_fault)
{
	start_disk(round, IN_PLACE);
	driver_offer(0, &(struct buffer){ guest_allocate(16), 16, false }, 1);
	guest_settle();
	CONTAINS(last_fault, "lacks its header or its status");
}

TEST(a_head_may_not_be_offered_while_it_is_in_flight)
{
	start_disk(round, IN_PLACE);
	submit_write(0, 1);
	driver_offer_head(0, 0);
	guest_settle();
	CONTAINS(last_fault, "in flight");
}

TEST_EACH(a_write_that_the_host_cuts_short_is_an_error_and_marks_nothing, ENGINES)
{
	struct rlimit limit = { .rlim_max = RLIM_INFINITY };
	struct layer layer;

	start_disk(round, LAYERED);
	SUCCEEDS(layer_open(&layer, files.layer, files.image, 0, &problem));
	limit.rlim_cur = layer.data_offset + 64 * KIB;
	SUCCEEDS(setrlimit(RLIMIT_FSIZE, &limit));
	REQUIRE(!host.traffic->write_errors[7]);
	REQUIRE(outcome(submit_write(0, 512)) == VIRTIO_BLK_S_IOERR);
	REQUIRE(disk_holds(original) && host.traffic->write_errors[7] == EFBIG);
}

TEST_EACH(a_reset_waits_for_requests_in_flight, ENGINES)
{
	struct virtio_device *device = start_disk(round, LAYERED);
	uint8_t *statuses[20];

	FOR_EACH (status, statuses)
		*status = submit_write(9 * (uint64_t)(status - statuses), 1);
	while (!device->queues[0].held)
		guest_turn();
	driver_reset();
	FOR_EACH (status, statuses)
		REQUIRE(**status == VIRTIO_BLK_S_OK);
	driver_start(device, ALL_FEATURES);
	REQUIRE(disk_holds(model));
}

/* What the layer is asked to do, in order: Data, Map or Sync. */
static char steps[64];
static int (*real_turn)(struct io *, bool, struct error *);

static int recording_turn(struct io *io, bool wait, struct error *error)
{
	struct io_op *op;

	STAILQ_FOREACH (op, &io->submitted, link)
		if (op->fd == files.layer && op->opcode != IO_READ)
			steps[strlen(steps)] = (char)(op->opcode == IO_SYNC	     ? 'S'
						      : op->offset < 2 * LAYER_BLOCK ? 'M'
										     : 'D');
	return real_turn(io, wait, error);
}

static void record_steps(void)
{
	real_turn = host.io->turn;
	host.io->turn = recording_turn;
}

TEST(the_map_is_saved_only_after_its_data_and_a_later_write_waits)
{
	start_disk(1, LAYERED);
	record_steps();
	submit_write(0, 8);
	submit_flush();
	submit_write(8, 8);
	for (int i = 0; i < 3; i++)
		driver_await(0);
	ck_assert_str_eq(steps, "DSMSD");

	/* As after a crash: what was flushed is there, and the rest is the image's. */
	memcpy(model + LAYER_BLOCK, original + LAYER_BLOCK, LAYER_BLOCK);
	reopen();
	REQUIRE(disk_holds(model));
}

TEST(a_driver_that_cannot_flush_gets_durable_writes)
{
	struct virtio_device *device = start_disk(1, LAYERED);

	driver_reset();
	driver_start(device, ~BIT(VIRTIO_BLK_F_FLUSH));
	record_steps();
	REQUIRE(outcome(submit_write(0, 8)) == VIRTIO_BLK_S_OK);
	ck_assert_str_eq(steps, "DSMS");
}

TEST(a_layer_is_checked_before_it_is_believed)
{
	struct layer layer;

	start_disk(round, LAYERED);
	FAILS_WITH(layer_open(&layer, files.image, files.image, 0, &problem),
		   "not a copy-on-write layer");
	FAILS_WITH(layer_open(&layer, files.layer, file_holding("other", 5), 0, &problem),
		   "has changed");
	SUCCEEDS(ftruncate(files.layer, 3 * LAYER_BLOCK));
	FAILS_WITH(layer_open(&layer, files.layer, files.image, 0, &problem), "truncated");
	SUCCEEDS(pwrite(files.layer, "\2", 1, offsetof(struct layer_header, version)));
	FAILS_WITH(layer_open(&layer, files.layer, files.image, 0, &problem), "has format 2");
}

TEST_EACH(a_disk_that_has_grown_keeps_its_data_and_has_zeros_beyond, ENGINES)
{
	static uint8_t expected[2 * MIB];
	const uint64_t far = 3001, size = 3 * DISK_SECTOR;

	start_disk(round, LAYERED);
	change_at_random();
	REQUIRE(outcome(submit_flush()) == VIRTIO_BLK_S_OK);
	files.size = sizeof(expected);
	SUCCEEDS(layer_grow(files.layer, files.image, files.size, &problem));
	reopen();

	uint8_t *data = memset(guest_allocate(sizeof(expected)), 0xaa, sizeof(expected));
	memcpy(expected, model, DISK_BYTES);
	memcpy(expected + far * DISK_SECTOR, data, size);
	REQUIRE(outcome(submit(VIRTIO_BLK_T_OUT, far, data, size)) == VIRTIO_BLK_S_OK);
	REQUIRE(outcome(submit(VIRTIO_BLK_T_IN, 0, data, sizeof(expected))) == VIRTIO_BLK_S_OK);
	REQUIRE(memcmp(data, expected, sizeof(expected)) == 0);
	REQUIRE(outcome(submit_write(sizeof(expected) / DISK_SECTOR, 1)) == VIRTIO_BLK_S_IOERR);
}

TEST_EACH(neither_one_large_request_nor_many_small_ones_beat_the_rate, ENGINES)
{
	start_disk(round, IN_PLACE);
	host.throttles[THROTTLE_DISKS].bytes_per_s = DISK_BYTES * 4;
	uint64_t earliest_ns = clock_after_ms(130); /* a quarter second, less what may be saved */
	REQUIRE(disk_holds(original) && clock_now_ns() > earliest_ns);

	earliest_ns = clock_after_ms(130);
	for (uint64_t sector = 0; sector < DISK_BYTES / (4 * KIB); sector++)
		submit_write(sector, 1);
	for (uint64_t sector = 0; sector < DISK_BYTES / (4 * KIB); sector++)
		driver_await(0);
	REQUIRE(clock_now_ns() > earliest_ns && image_holds(model));
	REQUIRE(host.traffic->disk_read_bytes == DISK_BYTES &&
		host.traffic->disk_written_bytes == DISK_BYTES / (4 * KIB) * DISK_SECTOR);
}

TEST_EACH(a_request_that_waits_for_the_rate_goes_on_when_that_is_lifted, ENGINES)
{
	struct virtio_device *device = start_disk(round, IN_PLACE);

	host.throttles[THROTTLE_DISKS].bytes_per_s = 1;
	const uint8_t *status = submit_write(0, 8);
	while (!device->queues[0].held)
		guest_turn();
	REQUIRE(image_holds(original));
	host.throttles[THROTTLE_DISKS].bytes_per_s = 0;
	driver_reset();
	REQUIRE(*status == VIRTIO_BLK_S_OK && image_holds(model));
}
