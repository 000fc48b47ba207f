/* The block device (virtio 1.2, section 5.2). */
#pragma once

#include "disk.h"
#include "virtio.h"

/*
 * INDEX is below TRAFFIC_MAX_DISKS, and goes into the serial number. Returns NULL on failure. The
 * device is never freed.
 */
struct virtio_device *virtio_blk_open(const struct device_host *host,
				      const struct disk_files *files, unsigned index,
				      struct error *err);

struct disk *virtio_blk_disk(struct virtio_device *device);
