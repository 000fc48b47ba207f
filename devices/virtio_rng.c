/*
 * The entropy device (virtio 1.2, section 5.4). Linux reads it whenever it reseeds, so even an idle
 * guest wakes the I/O thread about once a minute.
 */
#include <linux/virtio_ids.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pages.h"
#include "virtio_devices.h"

/* A device may fill less than it was offered, so the guest cannot choose how long we take. */
#define MAX_BYTES 256

static size_t fill(struct virtio_device *device, const struct virtq_chain *chain)
{
	uint8_t bytes[MAX_BYTES];
	/* Newer versions of libc's wrapper map memory, which the filter forbids. */
	long size = syscall(SYS_getrandom, bytes, sizeof(bytes), 0);

	(void)device;
	return size < 0 ? 0 : scatter_write(&chain->writable, 0, bytes, (size_t)size);
}

static void serve(struct virtio_device *device)
{
	virtio_serve_each(device, 0, fill);
}

struct virtio_device *virtio_rng_open(const struct device_host *host, struct error *err)
{
	static const struct virtio_type type = { "virtio-rng", VIRTIO_ID_RNG, 1, serve, NULL };
	struct virtio_device *device = pages_reserve(sizeof(*device), err);

	if (!device)
		return NULL;
	device->type = &type;
	return virtio_open(device, host, err) < 0 ? NULL : device;
}
