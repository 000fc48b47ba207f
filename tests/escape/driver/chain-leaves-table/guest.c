#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	describe(queues[0].table, SPARE, 1, WRITE | NEXT, UINT16_MAX);
	offer(0, 0);
}
