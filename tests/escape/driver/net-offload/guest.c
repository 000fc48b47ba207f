#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_NET)
{
	*word_at(SPARE) = VIRTIO_NET_HDR_GSO_TCPV4 << 8;
	offer_one(TRANSMIT, SPARE, 9000, 0);
}
