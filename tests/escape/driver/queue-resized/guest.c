#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	*reg(VIRTIO_MMIO_QUEUE_NUM) = 0;
	offer_one(0, SPARE, 16, WRITE);
}
