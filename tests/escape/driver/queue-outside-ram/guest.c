#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	restart_with(VIRTIO_MMIO_QUEUE_USED_LOW, RAM_END - 4);
	offer_one(0, SPARE, 16, WRITE);
}
