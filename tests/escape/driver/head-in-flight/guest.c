#include "driver.h"

MISUSE_OF(DISK)
{
	queues[0].available.ring[1] = 0;
	describe(&queues[0].table[0], at(&request.header), sizeof(request.header), NEXT, 1);
	describe(&queues[0].table[1], SPARE, 513, WRITE, 0);
	/* Both become available at once. */
	queues[0].available.index = 2;
	*reg(VIRTIO_MMIO_QUEUE_NOTIFY) = 0;
}
