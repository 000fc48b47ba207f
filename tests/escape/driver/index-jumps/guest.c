#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	describe(queues[0].table, SPARE, 16, WRITE, 0);
	queues[0].available.index = 4 * QUEUE_SIZE;
	offer(0, 0);
}
