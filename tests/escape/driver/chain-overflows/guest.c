#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	for (unsigned i = 0; i < 65; i++)
		describe(&queues[0].table[i], 0, RAM_END, i < 64 ? NEXT : 0, i + 1);
	offer(0, 0);
}
