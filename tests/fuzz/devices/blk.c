#include <linux/virtio_blk.h>
#include <unistd.h>

#include "blk/virtio_blk.h"
#include "fd.h"
#include "rig.h"

/* It ends within a sector. */
static uint8_t image[10 * LAYER_BLOCK + 700];
static struct disk_files files;

static int make_layer(void)
{
	int layer = fd_holding("", 0);

	WORKS(layer_create(layer, files.image, &problem));
	WORKS(layer_grow(layer, files.image, align_up(files.size, LAYER_BLOCK), &problem));
	return layer;
}

static void damage_layer(int layer)
{
	uint8_t byte = (uint8_t)take(input, 1);
	uint64_t place = take_below(input, 64);

	if (place == 63)
		WORKS(ftruncate(layer, (off_t)(take_number(input) % GIB)));
	else
		WORKS(pwrite(layer, &byte, 1,
			     (off_t)(place < 32 ? place : LAYER_BLOCK + place - 32)));
}

static struct virtio_device *open_blk(void)
{
	uint64_t choices = take(input, 1);

	memset(image, 'i', sizeof(image));
	files = (struct disk_files){ .image = fd_holding(image, sizeof(image)),
				     .layer = -1,
				     .read_only = choices % 4 == 3,
				     .scratch = choices & 4,
				     .size = choices & 8 ? 2 * sizeof(image) : 0 };
	if (choices % 4 < 2) {
		files.layer = make_layer();
		while (files.frozen_count < choices / 16 % 4)
			files.frozen[files.frozen_count++] = make_layer();
		if (choices & 64)
			damage_layer(choices & 128 && files.frozen_count ? files.frozen[0]
									 : files.layer);
	}
	return virtio_blk_open(&host, &files, 0, &problem);
}

static void request(void)
{
	static const uint32_t types[] = { VIRTIO_BLK_T_IN,
					  VIRTIO_BLK_T_OUT,
					  VIRTIO_BLK_T_FLUSH,
					  VIRTIO_BLK_T_DISCARD,
					  VIRTIO_BLK_T_WRITE_ZEROES,
					  VIRTIO_BLK_T_GET_ID,
					  99 };
	struct {
		struct virtio_blk_outhdr header;
		struct virtio_blk_discard_write_zeroes range;
	} made = { .header.type = types[take_below(input, ARRAY_LEN(types))] };
	uint32_t type = made.header.type;
	bool has_range = type == VIRTIO_BLK_T_DISCARD || type == VIRTIO_BLK_T_WRITE_ZEROES;

	made.header.sector = made.range.sector = take_number(input);
	made.range.num_sectors = (uint32_t)take_number(input);
	made.range.flags = (uint32_t)take_below(input, 3);
	uint64_t bytes = made.range.num_sectors * DISK_SECTOR;
	driver_offer(0, (struct iovec){ &made, has_range ? sizeof(made) : sizeof(made.header) },
		     type == VIRTIO_BLK_T_OUT ? bytes : 0, type == VIRTIO_BLK_T_IN ? bytes + 1 : 1);
}

/* As a snapshot does. What a merged layer holds does not matter here. */
static void happen(void)
{
	struct disk *disk = virtio_blk_disk(device);

	if (take_below(input, 2) || files.layer < 0) {
		rig_spoil_io();
		return;
	}
	rig_rest();
	if (disk->frozen_count < LAYER_MAX_FROZEN && take_below(input, 2))
		disk_push_layer(disk, make_layer());
	else if (disk->frozen_count)
		disk_merge_layers(disk, (unsigned)take_below(input, disk->frozen_count),
				  make_layer());
	virtio_pause(device, false);
}

/* No request changes an image that is under a layer or read-only, or makes one grow. */
static void check(void)
{
	static uint8_t found[sizeof(image) + DISK_SECTOR];
	ssize_t size = fd_read_at(files.image, found, sizeof(found), 0);

	HOLDS(size <= (ssize_t)align_up(sizeof(image), DISK_SECTOR));
	if (files.layer >= 0 || files.read_only)
		HOLDS(size == sizeof(image) && memcmp(found, image, sizeof(image)) == 0);
}

const struct kind kind_blk = {
	.open = open_blk, .request = request, .happen = happen, .check = check
};
