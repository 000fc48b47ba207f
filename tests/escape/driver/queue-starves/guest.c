#include "driver.h"

/* The second queue frees the page with the first one's used ring, which shows who went first. */
MISUSE_OF(LAYOUT_SLOT_BALLOON)
{
	restart_with(VIRTIO_MMIO_QUEUE_USED_LOW, SPARE);
	settle();
	describe(&queues[0].table[1], RAM_END - 4096, 4, 0, 0);
	for (unsigned i = 0; i < QUEUE_SIZE; i++)
		queues[0].available.ring[i] = 1;
	queues[0].available.index = QUEUE_SIZE;
	offer_one(2, SPARE, 4096, WRITE);
	await(2);
	settle();
	if (!*word_at(SPARE + offsetof(struct vring_used, ring[QUEUE_SIZE - 1])))
		report_harm("one queue has waited for all of another");
}
