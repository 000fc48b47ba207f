#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_VSOCK)
{
	volatile struct virtio_vsock_hdr *header = packet_from(0, VIRTIO_VSOCK_OP_REQUEST);

	header->src_cid = 4;
	offer_one(TRANSMIT, at(header), sizeof(*header), 0);
}
