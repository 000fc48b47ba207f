#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_VSOCK)
{
	offer_one(0, RAM_END - 4096, 8, WRITE);
	offer_one(TRANSMIT, at(packet_from(0, VIRTIO_VSOCK_OP_RW)), sizeof(struct virtio_vsock_hdr),
		  0);
}
