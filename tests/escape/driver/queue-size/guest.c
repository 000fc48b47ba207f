#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	restart_with(VIRTIO_MMIO_QUEUE_NUM, 0x10000);
	describe(&queues[0].table[0], SPARE, 16, WRITE, 0);
	offer(0, 0);
}
