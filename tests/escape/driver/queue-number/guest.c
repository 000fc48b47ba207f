#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	prepare(misused_slot, queues, 1);
	*reg(VIRTIO_MMIO_QUEUE_SEL) = 0x80000001;
	*reg(VIRTIO_MMIO_QUEUE_NUM) = QUEUE_SIZE;
}
