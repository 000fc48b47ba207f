#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_VSOCK)
{
	for (uint32_t port = 0; port < 5 * QUEUE_SIZE; port++) {
		describe(&queues[TRANSMIT].table[port % QUEUE_SIZE],
			 at(packet_from(port, VIRTIO_VSOCK_OP_REQUEST)),
			 sizeof(struct virtio_vsock_hdr), 0, 0);
		offer(TRANSMIT, port % QUEUE_SIZE);
		if (port % QUEUE_SIZE == QUEUE_SIZE - 1)
			await(TRANSMIT);
	}
}
