#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_VSOCK)
{
	connect_to_host();
	volatile struct virtio_vsock_hdr *header = packet_from(0, VIRTIO_VSOCK_OP_RW);
	header->len = 16 * MIB;
	offer_one(TRANSMIT, at(header), sizeof(*header) + header->len, 0);
}
