#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	describe(&queues[0].table[0], SPARE, 1, WRITE | NEXT, 1);
	describe(&queues[0].table[1], SPARE, 256, 0, 0);
	offer(0, 0);
}
