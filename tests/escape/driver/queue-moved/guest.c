#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	*reg(VIRTIO_MMIO_QUEUE_USED_HIGH) = 1;
	offer_one(0, SPARE, 16, WRITE);
}
