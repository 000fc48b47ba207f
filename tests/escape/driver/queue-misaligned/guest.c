#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	restart_with(VIRTIO_MMIO_QUEUE_USED_LOW, SPARE + 1);
}
