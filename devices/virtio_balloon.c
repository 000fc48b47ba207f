/*
 * The memory balloon (virtio 1.2, section 5.5), for free page reporting alone: memory that the
 * guest frees goes back to the host. We never ask the guest to inflate. Linux first reports
 * two seconds after its boot, so each clone of a younger snapshot does that work for itself.
 */
#include <linux/virtio_balloon.h>

#include "pages.h"
#include "virtio_devices.h"

enum {
	INFLATE,
	DEFLATE,
	REPORTING,
	QUEUE_COUNT
};

static size_t ignore(struct virtio_device *device, const struct virtq_chain *chain)
{
	(void)device;
	(void)chain;
	return 0;
}

static size_t release(struct virtio_device *device, const struct virtq_chain *chain)
{
	(void)device;
	for (unsigned i = 0; i < chain->writable.count; i++)
		pages_release(chain->writable.pieces[i].iov_base,
			      chain->writable.pieces[i].iov_len);
	return 0;
}

static void serve(struct virtio_device *device)
{
	/*
	 * The guest does not rely on the contents of a page that it has freed, so the page is not
	 * marked dirty for snapshots.
	 */
	device->queues[REPORTING].is_never_written = true;
	virtio_serve_each(device, INFLATE, ignore);
	virtio_serve_each(device, DEFLATE, ignore);
	virtio_serve_each(device, REPORTING, release);
}

struct virtio_device *virtio_balloon_open(const struct device_host *host, struct error *err)
{
	static const struct virtio_type type = { "virtio-balloon", VIRTIO_ID_BALLOON, QUEUE_COUNT,
						 serve, NULL };
	struct virtio_device *device = pages_reserve(sizeof(*device), err);

	if (!device)
		return NULL;
	device->type = &type;
	device->offered_features = BIT(VIRTIO_BALLOON_F_REPORTING);
	return virtio_open(device, host, err) < 0 ? NULL : device;
}
